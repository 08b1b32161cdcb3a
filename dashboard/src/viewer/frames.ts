// OpenSeadragon asks for every frame while it is open, which keeps a browser that shows a still
// picture busy. Here it gets them only after something has stirred, and otherwise two a second.
import OpenSeadragon from "openseadragon";

const STIRRED_FRAMES = 8;
const IDLE_MS = 500;

const waiting = new Map<number, () => void>();
let [lastId, framesLeft] = [0, 0];
let frame: number | undefined;
let timer: number | undefined;

function run() {
  clearTimeout(timer);
  if (frame) cancelAnimationFrame(frame);
  frame = timer = undefined;
  framesLeft--;
  for (const [id, callback] of [...waiting]) if (waiting.delete(id)) callback();
}

function schedule() {
  if (!waiting.size) return;
  if (framesLeft > 0) frame ??= requestAnimationFrame(run);
  else timer ??= setTimeout(run, IDLE_MS);
}

export function stir() {
  framesLeft = STIRRED_FRAMES;
  schedule();
}

Object.assign(OpenSeadragon, {
  requestAnimationFrame(callback: () => void) {
    waiting.set(++lastId, callback);
    schedule();
    return lastId;
  },
  cancelAnimationFrame: (id: number) => waiting.delete(id),
});

for (const name of ["pointermove", "click", "wheel", "keydown", "resize"])
  addEventListener(name, stir, { capture: true, passive: true });

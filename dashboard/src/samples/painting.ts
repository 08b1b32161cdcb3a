import { send } from "../api/client";
import { withQuery } from "../api/url";
import type { Box } from "../viewer/shapes";
import { type Frame } from "../viewer/tiles";
import type { Point } from "../viewer/Viewer";

export const PAINTS = { target: 1, background: 2, eraser: 0 };

const MOST_UNDOS = 100;

/** Each changed pixel's index, and the value that it had. */
type Stroke = { box: Box; before: Map<number, number> };

const union = (p: Box | undefined, q: Box): Box =>
  p
    ? {
        top: Math.min(p.top, q.top),
        bottom: Math.max(p.bottom, q.bottom),
        a: Math.min(p.a, q.a),
        b: Math.max(p.b, q.b),
      }
    : q;

/** One slice's labels, a byte a pixel. Each stroke is sent to the server as soon as it ends. */
export class Painting {
  readonly undos: Stroke[] = [];
  readonly redos: Stroke[] = [];
  version = 0;
  error?: Error;
  onChange = () => {};
  private stroke?: { box?: Box; before: Map<number, number>; at: Point };
  private unsaved?: Box;
  private saving?: Promise<void>;

  constructor(
    private url: string,
    readonly frame: Frame,
    readonly labels: Uint8Array,
  ) {}

  static async load(id: string, slice: number, frame: Frame) {
    const url = `/v1/specimens/${id}/paint/${slice}`;
    return new Painting(url, frame, new Uint8Array(await (await send(url)).arrayBuffer()));
  }

  get isSaved() {
    return !this.unsaved && !this.saving;
  }

  /** Begins a stroke, or goes on with it: paints every pixel within `radius` of the segment. */
  lineTo(to: Point, radius: number, paint: number) {
    this.stroke ??= { before: new Map(), at: to };
    const { stroke } = this;
    const { width, height } = this.frame;
    const from = stroke.at;
    const [dx, dy] = [to.x - from.x, to.y - from.y];
    const box = {
      top: Math.max(0, Math.floor(Math.min(from.y, to.y) - radius)),
      bottom: Math.min(height, Math.ceil(Math.max(from.y, to.y) + radius)),
      a: Math.max(0, Math.floor(Math.min(from.x, to.x) - radius)),
      b: Math.min(width, Math.ceil(Math.max(from.x, to.x) + radius)),
    };
    const length2 = dx * dx + dy * dy || 1;
    for (let row = box.top; row < box.bottom; row++)
      for (let column = box.a; column < box.b; column++) {
        const [x, y, at] = [column + 0.5 - from.x, row + 0.5 - from.y, row * width + column];
        const along = Math.max(0, Math.min((x * dx + y * dy) / length2, 1));
        if (
          this.labels[at] === paint ||
          (x - along * dx) ** 2 + (y - along * dy) ** 2 > radius ** 2
        )
          continue;
        stroke.before.set(at, this.labels[at]);
        this.labels[at] = paint;
      }
    if (box.top < box.bottom && box.a < box.b) stroke.box = union(stroke.box, box);
    stroke.at = to;
    this.changed();
  }

  lift() {
    const { box, before } = this.stroke ?? {};
    this.stroke = undefined;
    if (!box || !before?.size) return;
    if (this.undos.push({ box, before }) > MOST_UNDOS) this.undos.shift();
    this.redos.length = 0;
    this.edited(box);
  }

  undo = () => this.swap(this.undos, this.redos);
  redo = () => this.swap(this.redos, this.undos);

  /** Settles once everything painted so far is on the server. */
  save(): Promise<void> {
    this.saving ??= this.flush().finally(() => {
      this.saving = undefined;
      this.changed();
    });
    return this.saving;
  }

  private swap(from: Stroke[], to: Stroke[]) {
    const stroke = this.stroke ? undefined : from.pop();
    if (!stroke) return;
    for (const [at, value] of stroke.before) {
      stroke.before.set(at, this.labels[at]);
      this.labels[at] = value;
    }
    to.push(stroke);
    this.edited(stroke.box);
  }

  private edited(box: Box) {
    this.unsaved = union(this.unsaved, box);
    this.save().catch(() => {}); // `error` has it, and the next stroke tries again
    this.changed();
  }

  private changed() {
    this.version++;
    this.onChange();
  }

  private async flush() {
    for (let box; (box = this.unsaved);) {
      this.unsaved = undefined;
      const rows = Array.from({ length: box.bottom - box.top }, (_, row) => {
        const start = (box.top + row) * this.frame.width;
        return this.labels.slice(start + box.a, start + box.b);
      });
      try {
        await send(withQuery(this.url, box), { method: "PUT", body: new Blob(rows) });
        this.error = undefined;
      } catch (error) {
        this.unsaved = union(this.unsaved, box);
        throw (this.error = error as Error);
      }
    }
  }
}

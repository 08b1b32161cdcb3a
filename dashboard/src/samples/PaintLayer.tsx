import { useLayoutEffect, useRef } from "react";

import { COLOURS } from "../viewer/shapes";
import type { Sight } from "../viewer/Viewer";
import type { Painting } from "./painting";

const rgba = (hex: string, alpha: number) => [
  ...[1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16)),
  alpha,
];

// By label. Background is fainter, as an uploaded mask covers most of a slice with it.
const PALETTE = new Uint32Array(
  Uint8Array.of(0, 0, 0, 0, ...rgba(COLOURS.vermilion, 130), ...rgba(COLOURS.blue, 80)).buffer,
);

/** Samples the labels at the screen's pixels, so its cost does not grow with the slice. */
export function PaintLayer({ painting, sight }: { painting: Painting; sight: Sight }) {
  const canvas = useRef<HTMLCanvasElement>(null);
  const [width, height] = [sight.width, sight.height].map((side) =>
    Math.max(1, Math.round(side * sight.scale)),
  );
  useLayoutEffect(() => {
    const { labels, frame } = painting;
    const picture = new ImageData(width, height);
    const pixels = new Uint32Array(picture.data.buffer);
    for (let y = 0; y < height; y++) {
      const row = Math.floor(sight.y + (y + 0.5) / sight.scale);
      if (row < 0 || row >= frame.height) continue;
      for (let x = 0; x < width; x++) {
        const column = Math.floor(sight.x + (x + 0.5) / sight.scale);
        if (column >= 0 && column < frame.width)
          pixels[y * width + x] = PALETTE[labels[row * frame.width + column]];
      }
    }
    canvas.current!.getContext("2d")!.putImageData(picture, 0, 0);
  }, [painting, painting.version, sight]);
  return <canvas ref={canvas} className="fill over" width={width} height={height} />;
}

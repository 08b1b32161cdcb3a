import { ActionIcon } from "@mantine/core";
import OpenSeadragon from "openseadragon";
import { type ReactNode, useEffect, useRef, useState } from "react";

import { sentence } from "../parts/format";
import { stir } from "./frames";
import { ScaleBar } from "./ScaleBar";
import { type Frame, type Layer, Slot } from "./tiles";

export interface Point {
  x: number;
  y: number;
}

/** The part of the image on screen, in its pixels, and the screen's pixels for each of them. */
export interface Sight extends Point, Frame {
  scale: number;
}

/** Takes over dragging. Shift and drag still pans. */
export interface Tool {
  press(at: Point): void;
  drag(to: Point): void;
  release(): void;
  /** Of the cursor's ring, in the image's pixels. */
  radius?: number;
}

interface Props {
  frame: Frame;
  pixelNm?: number | null;
  image?: Layer;
  overlay?: Layer;
  outlines?: Layer;
  tool?: Tool;
  /** SVG in the image's pixels. */
  shapes?: ReactNode;
  children?: (sight: Sight) => ReactNode;
}

const TILE_PATIENCE_MS = 2 ** 30; // a slot retries by itself, for as long as it is open

export function Viewer({
  frame,
  pixelNm,
  image,
  overlay,
  outlines,
  tool,
  shapes,
  children,
}: Props) {
  const host = useRef<HTMLDivElement>(null);
  const ring = useRef<SVGCircleElement>(null);
  const currentTool = useRef(tool);
  currentTool.current = tool;
  const [parts, setParts] = useState<{ viewer: OpenSeadragon.Viewer; slots: Slot[] }>();
  const [sight, setSight] = useState<Sight>();
  const [isBusy, setBusy] = useState(true);
  const [mark, setMark] = useState<string>();
  const [error, setError] = useState<string>();

  useEffect(() => {
    const viewer = OpenSeadragon({
      element: host.current!,
      drawer: "canvas",
      showNavigationControl: false,
      animationTime: 0.25,
      maxZoomPixelRatio: 16,
      imageLoaderLimit: 2, // leaves the browser connections for Pause
      timeout: TILE_PATIENCE_MS,
      gestureSettingsMouse: { clickToZoom: false },
    });
    viewer.canvas.setAttribute("role", "application");
    viewer.canvas.setAttribute("aria-label", "Image. Arrows pan, plus and minus zoom, 0 fits.");
    const onChange = () => {
      stir();
      setBusy(!slots.every((slot) => slot.isCurrent));
      setMark(slots[0].mark);
      setError(slots.find((slot) => slot.error)?.error);
    };
    const slots = [0, 1, 2].map((depth) => new Slot(viewer, frame, depth, onChange));
    const look = () => {
      // OpenSeadragon's unit of length is the image's width.
      const { x, y, width, height } = viewer.viewport.getBounds(true).times(frame.width);
      const scale = viewer.viewport.getContainerSize().x / width;
      viewer.drawer.setImageSmoothingEnabled(scale < 2);
      setSight({ x, y, width, height, scale });
    };
    viewer.world.addOnceHandler("add-item", () => {
      viewer.viewport.goHome(true);
      look();
    });
    viewer.addHandler("viewport-change", look);
    viewer.addHandler("after-resize", look);
    viewer.addHandler("tile-loaded", stir);
    viewer.addHandler("update-viewport", stir);
    attachTool(viewer, frame, currentTool);
    setParts({ viewer, slots });
    return () => {
      slots.forEach((slot) => slot.close());
      viewer.destroy();
    };
  }, [frame.width, frame.height]);

  useEffect(() => {
    [image, overlay, outlines].forEach((layer, depth) => parts?.slots[depth].show(layer));
  }, [parts, image?.url, overlay?.url, overlay?.opacity, outlines?.url]);

  const zoom = (factor: number) => parts?.viewer.viewport.zoomBy(factor).applyConstraints();
  return (
    <div
      className="viewer"
      aria-busy={isBusy || !image}
      style={{ aspectRatio: frame.width / frame.height, cursor: tool && "crosshair" }}
      onPointerMoveCapture={({ clientX, clientY, currentTarget }) => {
        const box = currentTarget.getBoundingClientRect();
        if (!sight) return;
        ring.current?.setAttribute("cx", String(sight.x + (clientX - box.x) / sight.scale));
        ring.current?.setAttribute("cy", String(sight.y + (clientY - box.y) / sight.scale));
      }}
      onPointerLeave={() => ring.current?.setAttribute("cx", "-1e6")}
    >
      <div ref={host} className="fill" />
      {sight && children?.(sight)}
      {sight && (
        <svg
          className="fill over"
          fill="none"
          viewBox={`${sight.x} ${sight.y} ${sight.width} ${sight.height}`}
        >
          {shapes}
          {tool?.radius && <circle ref={ring} cx={-1e6} r={tool.radius} stroke="white" />}
        </svg>
      )}
      {tool?.radius && <div className="fill over aim">+</div>}
      {sight && <ScaleBar scale={sight.scale} pixelNm={pixelNm} />}
      {mark && <div className="plate mark">{mark}</div>}
      <ActionIcon.Group orientation="vertical" pos="absolute" top={8} right={8}>
        <ActionIcon variant="default" aria-label="Zoom in" onClick={() => zoom(2)}>
          +
        </ActionIcon>
        <ActionIcon variant="default" aria-label="Zoom out" onClick={() => zoom(0.5)}>
          −
        </ActionIcon>
        <ActionIcon
          variant="default"
          fz="xs"
          aria-label="Fit the image"
          onClick={() => parts?.viewer.viewport.goHome()}
        >
          Fit
        </ActionIcon>
      </ActionIcon.Group>
      {error ? (
        <div className="plate" role="alert" style={{ top: 8, left: 8, maxWidth: "80%" }}>
          {sentence(error)}
        </div>
      ) : (
        isBusy && (
          <div className="plate slow" style={{ top: 8, left: 8 }}>
            Loading…
          </div>
        )
      )}
    </div>
  );
}

function attachTool(viewer: OpenSeadragon.Viewer, frame: Frame, tool: { current?: Tool }) {
  let held: Tool | undefined;
  const place = (pixel: OpenSeadragon.Point) =>
    viewer.viewport.pointFromPixel(pixel, true).times(frame.width);
  viewer.addHandler("canvas-press", ({ position, originalEvent }) => {
    held = (originalEvent as PointerEvent).shiftKey ? undefined : tool.current;
    held?.press(place(position));
  });
  viewer.addHandler("canvas-drag", (event) => {
    event.preventDefaultAction = Boolean(held);
    held?.drag(place(event.position));
  });
  viewer.addHandler("canvas-drag-end", (event) => {
    Object.assign(event, { preventDefaultAction: Boolean(tool.current) });
  });
  viewer.addHandler("canvas-release", () => {
    held?.release();
    held = undefined;
  });
  viewer.addHandler("canvas-key", (event) => {
    const { key } = event.originalEvent as KeyboardEvent;
    // Turning or flipping the image would leave the shapes behind.
    if (/^[rf]$/i.test(key)) event.preventDefaultAction = true;
    if (key === "Enter" && tool.current?.radius) {
      tool.current.press(viewer.viewport.getCenter(true).times(frame.width));
      tool.current.release();
    }
  });
}

import { Alert, Button, Group, SegmentedControl, Slider, Text } from "@mantine/core";
import { getHotkeyHandler, useForceUpdate } from "@mantine/hooks";
import { useQuery } from "@tanstack/react-query";
import { useEffect, useState } from "react";

import type { Wire } from "../api/client";
import { Hint, Pending } from "../parts/states";
import type { Point, Tool } from "../viewer/Viewer";
import { Painting, PAINTS } from "./painting";

type Mode = keyof typeof PAINTS | "pan";

const MODES = [
  { value: "target", label: "Target" },
  { value: "background", label: "Background" },
  { value: "eraser", label: "Erase" },
  { value: "pan", label: "Pan" },
];
const TAKES_TEXT = "select, input:not([type=radio], [type=checkbox])";
const [THINNEST, THICKEST] = [2, 200];

/** A slice's paint, the tool that changes it, and that tool's controls. */
export function useBrush(sample: Wire["SpecimenInfo"], slice: number) {
  const [mode, setMode] = useState<Mode>("target");
  const [size, setSize] = useState(20);
  const loaded = useQuery({
    queryKey: ["paint", sample.id, slice],
    queryFn: () => Painting.load(sample.id, slice, sample),
    staleTime: Infinity,
    gcTime: 0,
  });
  const painting = loaded.data;
  const redraw = useForceUpdate();
  useEffect(() => {
    if (painting) painting.onChange = redraw;
  }, [painting]);
  useEffect(() => {
    const warn = (event: Event) => painting && !painting.isSaved && event.preventDefault();
    addEventListener("beforeunload", warn);
    return () => removeEventListener("beforeunload", warn);
  }, [painting]);
  const onKey = getHotkeyHandler([
    ["mod+Z", () => painting?.undo()],
    ["mod+shift+Z", () => painting?.redo()],
    ...MODES.map(({ value }): [string, () => void] => [value[0], () => setMode(value as Mode)]),
    ["[", () => setSize(Math.max(THINNEST, Math.floor(size / 1.25)))],
    ["]", () => setSize(Math.min(THICKEST, Math.ceil(size * 1.25)))],
  ]);
  useEffect(() => {
    const listen = (event: KeyboardEvent) =>
      (event.target as Element).matches(TAKES_TEXT) || onKey(event);
    addEventListener("keydown", listen);
    return () => removeEventListener("keydown", listen);
  });

  const draw = (to: Point) => mode !== "pan" && painting?.lineTo(to, size / 2, PAINTS[mode]);
  const tool: Tool | undefined =
    painting && mode !== "pan"
      ? { press: draw, drag: draw, release: () => painting.lift(), radius: size / 2 }
      : undefined;
  const controls = !painting ? (
    <Pending what="the labels" {...loaded} />
  ) : (
    <>
      <SegmentedControl
        aria-label="Brush"
        size="xs"
        data={MODES}
        value={mode}
        onChange={(value) => setMode(value as Mode)}
      />
      <Group gap="xs">
        <Text size="sm" w={80}>
          Size {size}
        </Text>
        <Slider
          flex={1}
          thumbLabel="Brush size"
          label={null}
          min={THINNEST}
          max={THICKEST}
          value={size}
          onChange={setSize}
        />
      </Group>
      <Group gap="xs">
        <Button
          size="xs"
          variant="default"
          disabled={!painting.undos.length}
          onClick={painting.undo}
        >
          Undo
        </Button>
        <Button
          size="xs"
          variant="default"
          disabled={!painting.redos.length}
          onClick={painting.redo}
        >
          Redo
        </Button>
        <Text size="sm" c="dimmed" role="status" ml="auto">
          {painting.isSaved ? "Saved" : painting.error ? "Not saved" : "Saving…"}
        </Text>
      </Group>
      {painting.error && (
        <Alert color="red" p="xs">
          {painting.error.message}{" "}
          <Button size="compact-xs" onClick={() => painting.save().catch(() => {})}>
            Save again
          </Button>
        </Alert>
      )}
      <Hint>
        Fill targets (orange) to their edges, and stroke the background (blue) around them and on
        look-alikes. Keys: T, B, E, P, [ and ]. Shift and drag pans.
      </Hint>
    </>
  );
  return { painting, tool, controls };
}

import { Button, Group } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";

import { saveReply } from "../api/client";
import { COLOURS } from "../viewer/shapes";

interface Props {
  height: number;
  lines: number[];
  /** Drawn shorter, so that they are not told by colour alone. */
  asked?: number[];
}

/** A mask, with line 0 at the left and k-space's centre in the middle. */
export function Lines({ height, lines, asked = [] }: Props) {
  const bars = (some: number[], top: number) =>
    some.map((line) => `M${line} ${top}h1V1h-1Z`).join("");
  return (
    <svg
      role="img"
      aria-label={`${lines.length} of ${height} lines`}
      viewBox={`0 0 ${height} 1`}
      preserveAspectRatio="none"
      shapeRendering="crispEdges"
      style={{ width: "100%", height: 36, display: "block", background: "#1a1b1e" }}
    >
      <path d={bars(lines, 0)} fill={COLOURS.sky} />
      <path d={bars(asked, 0.5)} fill={COLOURS.yellow} />
    </svg>
  );
}

/** `route` gives a mask in any format. BART needs a pair of files. */
export function MaskDownloads({ route, stem }: { route: string; stem: string }) {
  const save = useMutation({
    async mutationFn(formats: string[]) {
      for (const format of formats)
        await saveReply(`${route}?format=${format}`, `${stem}.${format}`);
    },
  });
  return (
    <Group gap="xs">
      <Button size="xs" variant="default" onClick={() => save.mutate(["npy"])}>
        Mask as .npy
      </Button>
      <Button size="xs" variant="default" onClick={() => save.mutate(["cfl", "hdr"])}>
        Mask as .cfl and .hdr
      </Button>
    </Group>
  );
}

import { Badge, ColorSwatch, Group, Stack, Text } from "@mantine/core";

import { COLOURS } from "../viewer/shapes";
import type { Session } from "./session";

const KINDS = [
  [COLOURS.blue, "Featureless, like resin: the least dose"],
  [COLOURS.yellow, "Suddenly brighter or darker: audited more"],
  [COLOURS.purple, "Unfamiliar tissue: the full dose"],
  [COLOURS.vermilion, "Covered or saturated: the full dose"],
  [COLOURS.green, "A target has vanished: the full dose"],
] as const;

const FLAWS = { debris: "Debris on the face", unchanged: "Same face as the last slice" } as const;

export function DoubtLegend() {
  return (
    <Stack gap={2}>
      {KINDS.map(([colour, meaning]) => (
        <Group key={colour} gap={6} wrap="nowrap">
          <ColorSwatch color={colour} size={12} radius={2} />
          <Text size="xs">{meaning}</Text>
        </Group>
      ))}
    </Stack>
  );
}

export function Flaws({ session, slice }: { session: Session; slice: number }) {
  return Object.entries(FLAWS).map(
    ([flaw, label]) =>
      session.flawed_slices?.[flaw]?.includes(slice) && (
        <Badge key={flaw} color="yellow" variant="filled" autoContrast>
          {label}
        </Badge>
      ),
  );
}

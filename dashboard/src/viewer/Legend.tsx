import { Group, Text } from "@mantine/core";

export function Legend({
  colours,
  low,
  high,
}: {
  colours: (share: number) => string;
  low: string;
  high: string;
}) {
  const stops = Array.from({ length: 11 }, (_, at) => colours(at / 10));
  return (
    <Group gap={6} wrap="nowrap" style={{ whiteSpace: "nowrap" }}>
      <Text size="xs">{low}</Text>
      <div style={{ flex: 1, height: 10, background: `linear-gradient(to right, ${stops})` }} />
      <Text size="xs">{high}</Text>
    </Group>
  );
}

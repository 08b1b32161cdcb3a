import { ActionIcon, Group, NumberInput, Slider, Text } from "@mantine/core";

interface Props {
  noun: string;
  value: number;
  first?: number;
  last: number;
  onChange: (value: number) => void;
}

/** Moves through slices or questions by buttons, a slider or a typed number. */
export function Stepper({ noun, value, first = 0, last, onChange }: Props) {
  const go = (to: number) => onChange(Math.max(first, Math.min(to, last)));
  const name = noun.toLowerCase();
  return (
    <Group gap={6} wrap="nowrap" flex="1 1 300px" style={{ whiteSpace: "nowrap" }}>
      <Text size="sm" w={62} flex="none">
        {noun}
      </Text>
      <ActionIcon variant="default" aria-label={`Previous ${name}`} onClick={() => go(value - 1)}>
        ‹
      </ActionIcon>
      <NumberInput
        aria-label={`${noun} number`}
        size="xs"
        w={58}
        flex="none"
        hideControls
        allowDecimal={false}
        min={first}
        max={last}
        value={value}
        onChange={(typed) => typeof typed === "number" && typed !== value && go(typed)}
      />
      <ActionIcon variant="default" aria-label={`Next ${name}`} onClick={() => go(value + 1)}>
        ›
      </ActionIcon>
      <Slider
        flex={1}
        thumbLabel={noun}
        label={null}
        min={first}
        max={Math.max(last, first + 1)}
        disabled={last <= first}
        value={value}
        onChange={go}
      />
      <Text size="sm" c="dimmed">
        {first}–{last}
      </Text>
    </Group>
  );
}

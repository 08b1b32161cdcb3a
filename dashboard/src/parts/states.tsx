import { Alert, Button, Group, Loader, Paper, Stack, Text, Title } from "@mantine/core";
import { useDocumentTitle } from "@mantine/hooks";
import type { ReactNode } from "react";

import { sentence } from "./format";

export function Heading({
  title,
  badge,
  children,
}: {
  title: string;
  badge?: ReactNode;
  children?: ReactNode;
}) {
  useDocumentTitle(`${title} · dwellwise`);
  return (
    <Group justify="space-between" gap="xs">
      <Group gap="sm">
        <Title order={1} size="h3">
          {title}
        </Title>
        {badge}
      </Group>
      <Group gap="xs">{children}</Group>
    </Group>
  );
}

export function Panel({ title, children }: { title: string; children: ReactNode }) {
  return (
    <Paper component="section" aria-label={title} withBorder p="sm">
      <Stack gap="xs">
        <Title order={2} size="h5">
          {title}
        </Title>
        {children}
      </Stack>
    </Paper>
  );
}

export const Hint = ({ children }: { children: ReactNode }) => (
  <Text size="sm" c="dimmed">
    {children}
  </Text>
);

export function Empty({
  title,
  children,
  action,
}: {
  title: string;
  children: ReactNode;
  action?: ReactNode;
}) {
  return (
    <Paper withBorder p="xl">
      <Stack align="center" gap="xs" ta="center">
        <Text fw={600}>{title}</Text>
        <Text c="dimmed" maw={560}>
          {children}
        </Text>
        {action}
      </Stack>
    </Paper>
  );
}

/** Stands in for what is still loading, or has failed to. */
export function Pending({
  what,
  error,
  refetch,
}: {
  what: string;
  error?: Error | null;
  refetch?: () => unknown;
}) {
  if (!error)
    return (
      <Group role="status" p="md">
        <Loader size="sm" />
        <Hint>Loading {what}…</Hint>
      </Group>
    );
  return (
    <Alert color="red" title={`Could not load ${what}`}>
      <Stack align="start" gap="xs">
        {sentence(error.message)}
        {refetch ? (
          <Button variant="default" size="xs" onClick={() => refetch()}>
            Try again
          </Button>
        ) : (
          <Button variant="default" size="xs" component="a" href="#/">
            Go to the sessions
          </Button>
        )}
      </Stack>
    </Alert>
  );
}

export function Stat({ label, value, note }: { label: string; value: string; note?: string }) {
  return (
    <div role="group" aria-label={label}>
      <Text size="xs" c="dimmed">
        {label}
      </Text>
      <Text size="xl" fw={600} lh={1.2}>
        {value}
      </Text>
      {note && (
        <Text size="xs" c="dimmed">
          {note}
        </Text>
      )}
    </div>
  );
}

export const Failure = ({ message }: { message?: string | null }) =>
  message && (
    <Alert color="red" p="xs">
      {sentence(message)}
    </Alert>
  );

export function Warnings({ messages }: { messages: string[] }) {
  if (!messages.length) return null;
  return (
    <Alert color="yellow" p="xs">
      <Stack gap={4}>
        {messages.map((message) => (
          <div key={message}>{sentence(message)}</div>
        ))}
      </Stack>
    </Alert>
  );
}

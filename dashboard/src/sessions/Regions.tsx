import { Button, CloseButton, Group, NumberInput, SimpleGrid, Text } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { useRef, useState } from "react";

import { api, byId, dataOf, tell, type Wire } from "../api/client";
import { useMayOperate } from "../api/me";
import { Hint, Panel } from "../parts/states";
import { type Box, Boxes, COLOURS } from "../viewer/shapes";
import type { Point, Tool } from "../viewer/Viewer";
import { hasEnded, settingsOf } from "./session";

const EDGES = { top: "Top", bottom: "Bottom", a: "Left", b: "Right" } as const;

/** The regions that must be scanned: their outlines, the tool that draws one, and their panel. */
export function useRegions({ session, last_event }: Wire["Update"], slice: number) {
  const { policy, instrument, always } = settingsOf(session);
  const [draft, setDraft] = useState<Box>();
  const mayOperate = useMayOperate();
  const corner = useRef<Point>({ x: 0, y: 0 });
  // The reply to a change can be ahead of the stream, which is paced on a busy server.
  const [reply, setReply] = useState<{ change: Wire["Change"]; since: number }>();
  const changes = [
    ...(session.changes ?? []),
    ...(reply?.since === last_event ? [reply.change] : []),
  ];
  const planned = changes.at(-1)?.always ?? always;
  const inForce = changes.findLast((change) => change.slice <= slice)?.always ?? always;
  const change = useMutation({
    mutationFn: ({ always }: { always: Box[]; since: number }) =>
      dataOf(api.POST("/v1/sessions/{id}/changes", { ...byId(session.id), body: { always } })),
    onSuccess(change, { since }) {
      tell(`The regions apply from slice ${change.slice} on.`);
      setReply({ change, since });
      setDraft(undefined);
    },
  });
  const plan = (always: Box[]) => change.mutate({ always, since: last_event });

  const within = (value: number, end: number) => Math.round(Math.max(0, Math.min(value, end)));
  const tool: Tool | undefined = draft && {
    press: (at) => (corner.current = at),
    drag({ x, y }) {
      const [a, b] = [x, corner.current.x]
        .map((each) => within(each, instrument.width))
        .sort((p, q) => p - q);
      const [top, bottom] = [y, corner.current.y]
        .map((each) => within(each, instrument.height))
        .sort((p, q) => p - q);
      setDraft({ top, bottom, a, b });
    },
    release() {},
  };
  const isOpen = !hasEnded(session);
  const shapes = (
    <g stroke={COLOURS.orange} strokeWidth={2}>
      <Boxes boxes={inForce} />
      {isOpen && <Boxes boxes={draft ? [...planned, draft] : planned} strokeDasharray="6 4" />}
    </g>
  );
  const panel = policy === "targeted" && isOpen && mayOperate && (
    <Panel title="Must be scanned">
      {planned.map((region, at) => (
        <Group key={at} justify="space-between" wrap="nowrap">
          <Text size="sm">
            Rows {region.top}–{region.bottom - 1}, columns {region.a}–{region.b - 1}
          </Text>
          <CloseButton
            aria-label={`Remove region ${at + 1}`}
            disabled={change.isPending}
            onClick={() => plan(planned.toSpliced(at, 1))}
          />
        </Group>
      ))}
      <Hint>
        {draft
          ? "Drag a rectangle on the image, or type its edges."
          : "A marked region gets the full dose from the next slice on."}
      </Hint>
      {draft ? (
        <>
          <SimpleGrid cols={4} spacing={4}>
            {Object.entries(EDGES).map(([edge, label]) => (
              <NumberInput
                key={edge}
                label={label}
                size="xs"
                hideControls
                allowDecimal={false}
                allowNegative={false}
                value={draft[edge as keyof Box]}
                onChange={(value) => setDraft((old) => old && { ...old, [edge]: Number(value) })}
              />
            ))}
          </SimpleGrid>
          <Group grow gap="xs">
            <Button
              size="xs"
              disabled={draft.top >= draft.bottom || draft.a >= draft.b}
              loading={change.isPending}
              onClick={() => plan([...planned, draft])}
            >
              Add region
            </Button>
            <Button size="xs" variant="default" onClick={() => setDraft(undefined)}>
              Discard
            </Button>
          </Group>
        </>
      ) : (
        <Button
          size="xs"
          variant="default"
          onClick={() => setDraft({ top: 0, bottom: 0, a: 0, b: 0 })}
        >
          Mark a region
        </Button>
      )}
    </Panel>
  );
  return { tool: isOpen ? tool : undefined, shapes, panel };
}

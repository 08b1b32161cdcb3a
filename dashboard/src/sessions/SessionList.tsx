import {
  Anchor,
  Button,
  Group,
  NativeSelect,
  Pagination,
  Stack,
  Table,
  TextInput,
  UnstyledButton,
} from "@mantine/core";
import { useDebouncedValue } from "@mantine/hooks";
import { keepPreviousData, useMutation, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { Link } from "wouter";

import { ForOperators } from "../access/Only";
import { api, dataOf, saveReply } from "../api/client";
import { useMayOperate, useOwnerLabel } from "../api/me";
import { withQuery } from "../api/url";
import { count, figure, moment } from "../parts/format";
import { Empty, Heading, Hint, Pending, Stat } from "../parts/states";
import { savingOf } from "./Saving";
import { nameOf, type Session, settingsOf, speedUp, STATE_COLOURS, StateBadge } from "./session";

type SortKey = "created_at" | "name" | "state" | "slices_done" | "saved_s";

const KINDS: Record<string, string> = { kspace: "MRI k-space", scalar: "localisation" };
const PAGE = 20;
const REFRESH_MS = 3000;

export function SessionList() {
  const mayOperate = useMayOperate();
  const [text, setText] = useState("");
  const [q] = useDebouncedValue(text, 200);
  const [state, setState] = useState<Session["state"]>();
  const [order, setOrder] = useState({ sort: "created_at" as SortKey, descending: true });
  const [page, setPage] = useState(1);
  const query = { q, state, ...order, limit: PAGE, offset: (page - 1) * PAGE };
  const list = useQuery({
    queryKey: ["sessions", query],
    queryFn: () => dataOf(api.GET("/v1/overview", { params: { query } })),
    placeholderData: keepPreviousData,
    refetchInterval: REFRESH_MS,
  });
  const csv = useMutation({
    mutationFn: () => saveReply(withQuery("/v1/overview.csv", { q, state }), "sessions.csv"),
  });

  function sortable(sort: SortKey, label: string, visibleFrom?: string) {
    const isOn = order.sort === sort;
    return (
      <Table.Th
        visibleFrom={visibleFrom}
        aria-sort={isOn ? (order.descending ? "descending" : "ascending") : undefined}
      >
        <UnstyledButton
          fz="sm"
          fw={700}
          onClick={() => {
            setOrder({ sort, descending: isOn ? !order.descending : sort !== "name" });
            setPage(1);
          }}
        >
          {label} {isOn && <span aria-hidden>{order.descending ? "↓" : "↑"}</span>}
        </UnstyledButton>
      </Table.Th>
    );
  }

  const { data } = list;
  return (
    <Stack>
      <Heading title="Sessions">
        <ForOperators>
          <Button component={Link} href="/samples/new" variant="default">
            New sample
          </Button>
          <Button component={Link} href="/start">
            New session
          </Button>
        </ForOperators>
      </Heading>
      {(!data || list.error) && <Pending what="the sessions" {...list} />}
      {data && !data.total && !text && !q && !state ? (
        <Empty
          title="No sessions yet"
          action={
            <ForOperators>
              <Button component={Link} href="/samples/new">
                Begin with a sample
              </Button>
            </ForOperators>
          }
        >
          {mayOperate
            ? "Take or upload a few reference slices, paint the structures that you want, and train a scorer. To look around first, choose New session and run the simulator."
            : "Those that your group's operators start will be listed here."}
        </Empty>
      ) : (
        data && (
          <>
            <Group justify="space-between" align="end">
              <Stat
                label={`Instrument hours ${data.hours_saved < 0 ? "lost" : "saved"} (estimate)`}
                value={`${Math.abs(data.hours_saved).toFixed(2)} h`}
                note={`over ${count(data.total, "session")}${data.simulated_hours_saved ? `; ${data.simulated_hours_saved.toFixed(2)} h of it on the simulator` : ""}`}
              />
              <Group gap="xs">
                <TextInput
                  aria-label="Filter"
                  placeholder="Name, policy or scorer"
                  maxLength={200}
                  value={text}
                  onChange={(event) => {
                    setText(event.target.value);
                    setPage(1);
                  }}
                />
                <NativeSelect
                  aria-label="State"
                  data={[{ value: "", label: "Any state" }, ...Object.keys(STATE_COLOURS)]}
                  value={state ?? ""}
                  onChange={(event) => {
                    setState((event.target.value || undefined) as typeof state);
                    setPage(1);
                  }}
                />
                <Button variant="default" loading={csv.isPending} onClick={() => csv.mutate()}>
                  Download CSV
                </Button>
              </Group>
            </Group>
            <Table highlightOnHover>
              <Table.Thead>
                <Table.Tr>
                  {sortable("name", "Name")}
                  {sortable("state", "State")}
                  {sortable("slices_done", "Slices")}
                  <Table.Th visibleFrom="sm">Policy</Table.Th>
                  <Table.Th visibleFrom="sm">Speed-up</Table.Th>
                  {sortable("saved_s", "Time saved", "sm")}
                  <Table.Th visibleFrom="sm">Owner</Table.Th>
                  {sortable("created_at", "Started", "sm")}
                </Table.Tr>
              </Table.Thead>
              <Table.Tbody>
                {data.sessions.map((session) => (
                  <Row key={session.id} session={session} />
                ))}
              </Table.Tbody>
            </Table>
            {!data.total && (
              <Hint>No session matches. Clear the filter, or choose another state.</Hint>
            )}
            <Pagination
              hideWithOnePage
              total={Math.max(page, Math.ceil(data.total / PAGE))}
              value={page}
              onChange={setPage}
              getControlProps={(control) => ({ "aria-label": `${control} page` })}
            />
          </>
        )
      )}
    </Stack>
  );
}

function Row({ session }: { session: Session }) {
  const [gain, ownerLabel] = [speedUp(session), useOwnerLabel()];
  const { usage, kind } = session;
  return (
    <Table.Tr>
      <Table.Td style={{ overflowWrap: "anywhere" }}>
        <Anchor component={Link} href={`/sessions/${session.id}`} size="sm">
          {nameOf(session)}
        </Anchor>
        {session.missed_share?.flagged && (
          <Hint>
            ⚠{" "}
            {settingsOf(session).trial
              ? "Adapting would have missed too much"
              : "The audit finds too many misses"}
          </Hint>
        )}
      </Table.Td>
      <Table.Td>
        <StateBadge state={session.state} />
      </Table.Td>
      <Table.Td>{kind === "image" ? `${session.slices_done} of ${session.slices}` : "–"}</Table.Td>
      <Table.Td visibleFrom="sm">{KINDS[kind] ?? settingsOf(session).policy}</Table.Td>
      <Table.Td visibleFrom="sm">{gain ? `${figure(gain)}×` : "–"}</Table.Td>
      <Table.Td visibleFrom="sm">{usage ? savingOf(usage) : "–"}</Table.Td>
      <Table.Td visibleFrom="sm" style={{ overflowWrap: "anywhere" }}>
        {ownerLabel(session)}
      </Table.Td>
      <Table.Td visibleFrom="sm">{moment(session.created_at)}</Table.Td>
    </Table.Tr>
  );
}

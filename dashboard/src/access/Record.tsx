import { Anchor, Button, Code, Stack, Table, TextInput } from "@mantine/core";
import { useDebouncedValue } from "@mantine/hooks";
import { keepPreviousData, useInfiniteQuery } from "@tanstack/react-query";
import { useState } from "react";
import { Link } from "wouter";

import { api, dataOf, type Wire } from "../api/client";
import { moment, sentence } from "../parts/format";
import { Empty, Heading, Pending } from "../parts/states";

const PAGE = 50;
const TYPING_MS = 300;

export function RecordPage() {
  const [text, setText] = useState("");
  const [who] = useDebouncedValue(text.trim() || undefined, TYPING_MS);
  return (
    <Stack>
      <Heading title="Record of actions">
        <TextInput
          aria-label="Who"
          placeholder="A key's whole name"
          maxLength={200}
          value={text}
          onChange={(event) => setText(event.target.value)}
        />
      </Heading>
      <Actions who={who} />
    </Stack>
  );
}

/** Newest first. A new `revision` reads them again. */
export function Actions({
  revision,
  ...filter
}: {
  who?: string;
  subject?: string;
  revision?: number;
}) {
  const record = useInfiniteQuery({
    queryKey: ["actions", filter, revision],
    queryFn: ({ pageParam: before }) =>
      dataOf(api.GET("/v1/actions", { params: { query: { ...filter, before, limit: PAGE } } })),
    initialPageParam: undefined as number | undefined,
    getNextPageParam: (page) => (page.length === PAGE ? page[PAGE - 1].id : undefined),
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
  if (!record.data) return <Pending what="the record" {...record} />;
  const body = record.data.pages.flat().map((action) => [
    moment(action.at),
    action.who,
    sentence(action.action.replaceAll("_", " ")),
    <Subject {...action} />,
    action.group ?? "–",
    action.request && (
      <details>
        <summary>Show</summary>
        <Code style={{ overflowWrap: "anywhere" }}>{action.request}</Code>
      </details>
    ),
  ]);
  if (!body.length)
    return (
      <Empty title={filter.who ? "Nothing on record under that name" : "Nothing on record yet"}>
        Whoever starts, changes or deletes something is listed here.
      </Empty>
    );
  return (
    <Stack align="start">
      <Table.ScrollContainer minWidth={700} type="native" w="100%">
        <Table
          layout="fixed"
          data={{ head: ["When", "Who", "What", "Subject", "Its group", "Request"], body }}
        />
      </Table.ScrollContainer>
      {record.error && <Pending what="the record" {...record} />}
      {record.hasNextPage && (
        <Button
          variant="default"
          loading={record.isFetching}
          onClick={() => record.fetchNextPage()}
        >
          Older actions
        </Button>
      )}
    </Stack>
  );
}

const PAGES: Record<string, string> = {
  sessions: "sessions",
  kspace: "sessions",
  localisations: "sessions",
  specimens: "samples",
};

function Subject({ action, path, subject }: Wire["Action"]) {
  const [folder, named] = path.split("/").slice(2);
  const id = !named || named === "files" ? subject : named;
  const label = `${folder.replace(/(?<!serie)s$/, "")} ${id?.slice(0, 8) ?? ""}`;
  if (!PAGES[folder] || !id || action.startsWith("delete")) return label;
  return (
    <Anchor component={Link} href={`/${PAGES[folder]}/${id}`} size="sm">
      {label}
    </Anchor>
  );
}

import { Pagination, Stack, Table } from "@mantine/core";
import { useState } from "react";

import type { Wire } from "../api/client";
import { moment, sentence } from "../parts/format";
import { Empty } from "../parts/states";
import { isWarning } from "./Status";

const PAGE = 50;

export function Log({ events }: { events: Wire["Event"][] }) {
  const [page, setPage] = useState(1);
  if (!events.length)
    return (
      <Empty title="Nothing to report">
        Warnings, pauses and changes to the run will be listed here.
      </Empty>
    );
  const shown = events.toReversed().slice((page - 1) * PAGE, page * PAGE);
  const body = shown.map((event) => [
    moment(event.at),
    event.slice ?? "",
    `${isWarning(event) ? "⚠ " : ""}${sentence(event.message)}`,
  ]);
  return (
    <Stack>
      <Table data={{ head: ["When", "Slice", "What"], body }} />
      <Pagination
        hideWithOnePage
        total={Math.ceil(events.length / PAGE)}
        value={page}
        onChange={setPage}
      />
    </Stack>
  );
}

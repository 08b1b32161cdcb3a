import { Button, Paper, SimpleGrid, Stack, Text } from "@mantine/core";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useState } from "react";

import { api, dataOf, refresh, type Wire } from "../api/client";
import { useOwnerLabel } from "../api/me";
import { count, moment } from "../parts/format";
import { isUnderWay, JobProgress, PROGRESS_MS } from "../parts/Job";
import { Empty, Failure, Hint, Pending } from "../parts/states";
import { useSeries } from "./choices";
import { Lines, MaskDownloads } from "./Lines";

const PAGE = 12;

export function Designs() {
  const [offset, setOffset] = useState(0);
  const designs = useQuery({
    queryKey: ["designs", offset],
    queryFn: () => dataOf(api.GET("/v1/designs", { params: { query: { limit: PAGE, offset } } })),
    placeholderData: keepPreviousData,
    refetchInterval: ({ state }) => state.data?.some(isUnderWay) && PROGRESS_MS,
  });
  if (!designs.data) return <Pending what="the masks" {...designs} />;
  if (!designs.data.length && !offset)
    return (
      <Empty title="No masks yet">
        A mask that is designed on uploaded series appears here, ready to download.
      </Empty>
    );
  const turn = (label: string, by: number) => (
    <Button variant="default" onClick={() => setOffset(offset + by)}>
      {label}
    </Button>
  );
  return (
    <SimpleGrid cols={{ base: 1, md: 3 }} spacing="xs">
      {designs.data.map((design) => (
        <Card key={design.id} design={design} />
      ))}
      {offset > 0 && turn("Newer masks", -PAGE)}
      {designs.data.length === PAGE && turn("Older masks", PAGE)}
    </SimpleGrid>
  );
}

function Card({ design }: { design: Wire["DesignInfo"] }) {
  const [series, ownerLabel] = [useSeries().data, useOwnerLabel()];
  const { id, state, request } = design;
  const mask = design.result as { height: number; lines: number[] } | null;
  const names = request.series.map(
    (id) => series?.find((each) => each.id === id)?.name ?? (series ? "a deleted series" : "…"),
  );
  const title = `Mask of ${count(request.lines, "line")}`;
  return (
    <Paper component="article" aria-label={title} withBorder p="sm">
      <Stack gap="xs">
        <Text fw={700}>
          {title}
          {mask && ` in ${mask.height}`}
        </Text>
        <Hint>
          On {names.join(", ")}. By {ownerLabel(design)}, {moment(design.created_at)}.
          {state === "cancelled" && " It was stopped."}
        </Hint>
        {state === "failed" && <Failure message={design.error} />}
        {isUnderWay(design) && (
          <JobProgress job={design} doing="Designing" onStopped={() => refresh("designs")} />
        )}
        {mask && (
          <>
            <Lines height={mask.height} lines={mask.lines} />
            <MaskDownloads route={`/v1/designs/${id}/mask`} stem={`mask-${id.slice(0, 8)}`} />
          </>
        )}
      </Stack>
    </Paper>
  );
}

import { Button, Checkbox, CloseButton, Group, SimpleGrid, Stack, Text } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { Link } from "wouter";

import { ForOperators } from "../access/Only";
import { api, byId, refresh, type Wire } from "../api/client";
import { useOfGroup } from "../api/lists";
import { useMayOperate, useOwnerLabel } from "../api/me";
import { Confirm, type Question } from "../parts/Confirm";
import { Failure, Heading, Hint, Panel, Pending } from "../parts/states";
import { useNumbers } from "../start/numbers";
import { sizeOf, usePrior, useSeries, usualLines } from "./choices";
import { Designs } from "./Designs";
import { SeriesUpload } from "./SeriesUpload";

type Series = Wire["SeriesInfo"];

export function MriPage() {
  const [chosen, choose] = useState<string[]>([]);
  const own = useOfGroup(useSeries().data);
  return (
    <Stack>
      <Heading title="Cartesian MRI">
        <ForOperators>
          <Button component={Link} href="/mri/start">
            New k-space session
          </Button>
        </ForOperators>
      </Heading>
      <Hint>
        A session chooses each phase-encode line while it scans, and is listed under Sessions. A
        mask is designed once on full scans, and serves for others like them.
      </Hint>
      <SimpleGrid cols={{ base: 1, md: 3 }} spacing="xs">
        <ForOperators>
          <SeriesUpload onUploaded={({ id }) => choose((old) => [...old, id])} />
        </ForOperators>
        <Shelf own={own} chosen={chosen} choose={choose} />
        <ForOperators>
          <NewDesign series={own.filter(({ id }) => chosen.includes(id))} />
        </ForOperators>
      </SimpleGrid>
      <Designs />
    </Stack>
  );
}

interface Choice {
  own: Series[];
  chosen: string[];
  choose: (ids: string[]) => void;
}

function Shelf({ own, chosen, choose }: Choice) {
  const [series, mayOperate, ownerLabel] = [useSeries(), useMayOperate(), useOwnerLabel()];
  const [question, ask] = useState<Question>();
  const erase = useMutation({
    mutationFn: (id: string) => api.DELETE("/v1/series/{id}", byId(id)),
    onSuccess: () => refresh("series"),
  });
  const row = (each: Series) => {
    const description = `${sizeOf(each)}, from ${ownerLabel(each)}`;
    if (!mayOperate)
      return (
        <div key={each.id}>
          <Text size="sm">{each.name}</Text>
          <Hint>{description}</Hint>
        </div>
      );
    return (
      <Group key={each.id} justify="space-between" wrap="nowrap">
        <Checkbox
          value={each.id}
          label={each.name}
          description={description}
          disabled={!own.includes(each)}
        />
        <CloseButton
          aria-label={`Delete ${each.name}`}
          onClick={() =>
            ask({
              title: `Delete ${each.name}?`,
              text: "Its slices are erased for good. Finished masks and sessions are kept.",
              verb: "Delete series",
              act: () => erase.mutate(each.id),
            })
          }
        />
      </Group>
    );
  };
  return (
    <Panel title="Uploaded series">
      {!series.data && <Pending what="the series" {...series} />}
      {series.data?.length === 0 && <Hint>None yet. An uploaded file is listed here.</Hint>}
      <Checkbox.Group value={chosen} onChange={choose}>
        <Stack gap="xs" p={4} mah={250} style={{ overflowY: "auto" }}>
          {series.data?.map(row)}
        </Stack>
      </Checkbox.Group>
      <Confirm question={question} onClose={() => ask(undefined)} />
    </Panel>
  );
}

function NewDesign({ series }: { series: Series[] }) {
  const prior = usePrior();
  const { values, field } = useNumbers({ lines: "", slices: 3 });
  const lines = values.lines ?? usualLines(series[0]?.height ?? 0);
  const design = useMutation({
    mutationFn: () =>
      api.POST("/v1/designs", {
        body: { ...values, ...prior.values, lines, series: series.map(({ id }) => id) },
      }),
    onSuccess: () => refresh("designs"),
    meta: { showsItsError: true },
  });
  return (
    <Panel title="Design a mask">
      <Hint>
        {series.length
          ? `On the ${series.length} ticked series.`
          : "Tick one or more series with the same number of lines."}
      </Hint>
      <SimpleGrid cols={2} spacing="xs" style={{ alignItems: "end" }}>
        {field("lines", "Lines to take", { placeholder: String(lines || "a quarter") })}
        {field("slices", "Slices of each series")}
      </SimpleGrid>
      {prior.fields}
      <Failure message={design.error?.message} />
      <Button disabled={!series.length} loading={design.isPending} onClick={() => design.mutate()}>
        Design
      </Button>
    </Panel>
  );
}

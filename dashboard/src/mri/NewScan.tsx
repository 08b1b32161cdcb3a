import { Button, NativeSelect, SimpleGrid, Stack } from "@mantine/core";
import { useState } from "react";

import { api, type Wire } from "../api/client";
import { useOfGroup } from "../api/lists";
import { Heading, Panel } from "../parts/states";
import { useSessionName } from "../start/name";
import { DECIMAL, useNumbers } from "../start/numbers";
import { useStarting } from "../start/starting";
import { sizeOf, usePrior, useSeries, usualLines } from "./choices";
import { SeriesUpload } from "./SeriesUpload";

type Request = Wire["KspaceRequest"];

const SIDE = 256; // the server's default

export function NewScan() {
  const name = useSessionName();
  const [scanner, setScanner] = useState("phantom");
  const uploaded = useOfGroup(useSeries().data);
  const prior = usePrior();
  const { values, field } = useNumbers({
    height: SIDE,
    width: SIDE,
    slice: "",
    noise: 0,
    lines: "",
    batch: 1,
  });
  const start = useStarting((body: Request, params) => api.POST("/v1/kspace", { body, params }));

  const series = uploaded.find(({ id }) => id === scanner);
  const { height = SIDE, width = SIDE, slice, noise = 0, batch } = values;
  const lines = values.lines ?? usualLines(series?.height ?? height);
  const instrument: Request["instrument"] =
    scanner === "external"
      ? { driver: "external", height, width }
      : { noise: noise / 100, ...(series ? { series: series.id, slice } : { height, width }) };

  return (
    <Stack maw={1000} mx="auto">
      <Heading title="New k-space session" />
      <div className="beside">
        <Panel title="What to acquire">
          {name.field}
          <NativeSelect
            label="Scanner"
            data={[
              { value: "phantom", label: "Simulator, on a head phantom" },
              ...uploaded.map((each) => ({
                value: each.id,
                label: `Simulator, on ${each.name} (${sizeOf(each)})`,
              })),
              { value: "external", label: "A script that answers through the API" },
            ]}
            value={scanner}
            onChange={(event) => setScanner(event.target.value)}
          />
          <SimpleGrid cols={3} spacing="xs" style={{ alignItems: "end" }}>
            {!series && field("height", "Lines in a full scan")}
            {!series && field("width", "Samples in a line")}
            {series && field("slice", "Slice", { placeholder: "the middle one" })}
            {scanner !== "external" && field("noise", "Added noise, %", DECIMAL)}
            {field("lines", "Lines to take", { placeholder: String(lines) })}
            {field("batch", "Lines a question")}
          </SimpleGrid>
          {prior.fields}
          <Button
            size="md"
            loading={start.isPending}
            onClick={() =>
              start.mutate({
                name: name.value,
                instrument,
                lines,
                batch,
                ...prior.values,
              })
            }
          >
            Start
          </Button>
        </Panel>
        <SeriesUpload onUploaded={({ id }) => setScanner(id)} />
      </div>
    </Stack>
  );
}

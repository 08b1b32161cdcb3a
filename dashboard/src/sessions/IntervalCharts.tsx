import { Group, NumberInput, SimpleGrid } from "@mantine/core";
import { useThrottledValue } from "@mantine/hooks";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { interpolateViridis } from "d3-scale-chromatic";
import { useEffect, useRef, useState } from "react";

import { api, dataOf, type Wire } from "../api/client";
import { Chart } from "../parts/Chart";
import { count, figure, percent } from "../parts/format";
import { Hint, Panel, Pending } from "../parts/states";
import { Legend } from "../viewer/Legend";
import { dwellOf, type Session } from "./session";

const REDRAW_MS = 2000; // the curves cost the server more than a picture does

export function IntervalCharts({
  session,
  slice,
  until,
  revision,
}: {
  session: Session;
  slice: number;
  until?: number;
  revision?: string;
}) {
  const { id } = session;
  const [place, setPlace] = useState<{ tile?: number; strip?: number }>({});
  const paced = useThrottledValue(revision, REDRAW_MS);
  const curves = useQuery({
    queryKey: ["interval", id, slice, until, place, revision && paced],
    queryFn: () =>
      dataOf(
        api.GET("/v1/sessions/{id}/interval/{slice}", {
          params: { path: { id, slice }, query: { until, ...place } },
        }),
      ),
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
  if (!curves.data) return <Pending what="the curves" {...curves} />;
  const { triangle, questions, gains, strips, tiles, faithful } = curves.data;
  const picker = (name: "tile" | "strip", label: string, total: number) => (
    <NumberInput
      size="xs"
      label={label}
      placeholder={name === "strip" ? "last asked" : "0"}
      min={0}
      max={total - 1}
      clampBehavior="strict"
      allowDecimal={false}
      allowNegative={false}
      value={place[name] ?? ""}
      onChange={(value) =>
        setPlace({
          ...(name === "strip" && place),
          [name]: value === "" ? undefined : Number(value),
        })
      }
    />
  );
  return (
    <SimpleGrid cols={{ base: 1, sm: 3 }} spacing="xs">
      <Panel title="Posterior triangle">
        {triangle ? (
          <Triangle {...triangle} />
        ) : (
          <Hint>
            It appears once the scorer has read an answer on this strip. A slice that gets the full
            dose has none.
          </Hint>
        )}
        <Group grow gap="xs">
          {picker("strip", "Strip", strips)}
          {tiles > 1 && picker("tile", "Tile", tiles)}
        </Group>
      </Panel>
      <Panel title="Entropy">
        <Chart
          label="Entropy after each question"
          xLabel="Question"
          x={questions.map((_, at) => at + 1)}
          lines={[{ label: "bits", y: questions.map(({ entropy }) => entropy) }]}
        />
        <Hint>
          Bits of doubt left {faithful ? "on the strip" : "over all blocks"}, once each answer was
          read.
        </Hint>
      </Panel>
      <Panel title="Gain">
        <Chart
          label="Gain of each type of question"
          xLabel="u"
          x={gains[0].u}
          lines={gains.map(({ scans, gain }) => ({
            label: `${dwellOf(session, scans)} (${count(scans, "scan")})`,
            y: gain,
          }))}
        />
        <Hint>
          Bits less cost, where u is the probability that the target lies within the question.
        </Hint>
      </Panel>
    </SimpleGrid>
  );
}

function Triangle({ mass, top, bottom, absent }: Wire["Triangle"]) {
  const canvas = useRef<HTMLCanvasElement>(null);
  const peak = Math.max(...mass.map((row) => Math.max(...row)));
  useEffect(() => {
    const context = canvas.current!.getContext("2d")!;
    context.clearRect(0, 0, mass.length, mass.length);
    for (const [start, row] of mass.entries())
      for (let end = start; end < row.length; end++) {
        context.fillStyle = interpolateViridis(Math.sqrt(row[end] / (peak || 1)));
        context.fillRect(end, start, 1, 1);
      }
  }, [mass]);
  return (
    <>
      <canvas
        ref={canvas}
        role="img"
        aria-label="Probability of each start and end"
        width={mass.length}
        height={mass.length}
        style={{ width: 200, maxWidth: "100%", alignSelf: "center", imageRendering: "pixelated" }}
      />
      <Legend colours={interpolateViridis} low="0" high={`${figure(peak)} (√ scale)`} />
      <Hint>
        Where a target starts (down) and ends (across) in rows {top}–{bottom - 1}. No target:{" "}
        {percent(absent)}.
      </Hint>
    </>
  );
}

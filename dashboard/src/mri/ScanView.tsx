import { Button, Group, Progress, SimpleGrid, Stack } from "@mantine/core";
import { useThrottledValue } from "@mantine/hooks";
import { useMutation } from "@tanstack/react-query";
import { interpolateMagma, interpolateViridis } from "d3-scale-chromatic";

import { api, byId, dataOf, saveReply, type Wire } from "../api/client";
import { useFollowing } from "../api/live";
import { withQuery } from "../api/url";
import { figure } from "../parts/format";
import { isUnderWay } from "../parts/Job";
import { Empty, Hint, Panel, Pending, Stat } from "../parts/states";
import { hasEnded, STATE_COLOURS, stemOf } from "../sessions/session";
import { Legend } from "../viewer/Legend";
import { type Frame, RECONSTRUCTION } from "../viewer/tiles";
import { Viewer } from "../viewer/Viewer";
import { Gains } from "./Gains";
import { Lines, MaskDownloads } from "./Lines";

const LAYERS = {
  mean: { title: "Reconstruction", legend: <Hint>The posterior's mean, while it scans.</Hint> },
  image: { title: "Reconstruction", legend: <Hint>The most probable image.</Hint> },
  deviation: {
    title: "Uncertainty",
    legend: <Legend colours={interpolateMagma} low="0" high="high (std. dev.)" />,
  },
  kspace: {
    title: "Measured k-space",
    legend: <Legend colours={interpolateViridis} low="10⁻⁴" high="1 × peak (log)" />,
  },
};
const REDRAW_MS = 1000; // a scanner can take several lines in that time
const DEVIATIONS = 4; // in a running scan, as each costs the server as much as several lines

export function ScanView({ update: newest }: { update: Wire["Update"] }) {
  const { session } = newest;
  const isRunning = session.state === "running";
  const paced = useThrottledValue(newest.revision, REDRAW_MS);
  const revision = isRunning ? paced : newest.revision;
  const update = { ...newest, revision };
  const route = `/v1/kspace/${session.id}`;
  const scan = useFollowing(
    update,
    "scan",
    () => dataOf(api.GET("/v1/kspace/{id}", byId(session.id))),
    // The simulated scanner scores the image after the session's last update.
    ({ state, scanner }) => state === "finished" && isUnderWay(scanner),
  );
  const save = useMutation({
    mutationFn: (layer: string) =>
      saveReply(`${route}/layers/${layer}.npy`, `${stemOf(session)}-${layer}.npy`),
  });
  if (!scan.data) return <Pending what="the scan" {...scan} />;
  const { settings, measured, question, scanner } = scan.data;
  const frame = settings.instrument as Frame;
  const psnr = scanner?.result?.psnr_db as number | undefined;
  const part = `part-${Math.floor((DEVIATIONS * measured.length) / settings.lines)}`;
  const revisions = {
    [isRunning ? "mean" : "image"]: revision,
    deviation: isRunning ? part : revision,
    kspace: revision,
  };

  return (
    <Stack gap="sm">
      <div className="figures">
        <Stat
          label="Lines"
          value={`${measured.length} of ${settings.lines}`}
          note={`a full scan has ${frame.height}`}
        />
        <Stat
          label="Acceleration"
          value={`${figure(frame.height / (hasEnded(session) ? measured.length || settings.lines : settings.lines))}×`}
          note={scanner ? "on the simulated scanner" : "in lines"}
        />
        {question?.gain != null && (
          <Stat label="Next gain" value={`${figure(question.gain)} nats`} note="expected" />
        )}
        {psnr != null && (
          <Stat label="PSNR" value={`${psnr.toFixed(1)} dB`} note="against the full scan" />
        )}
      </div>
      <Progress
        aria-label="Lines done"
        size="sm"
        color={STATE_COLOURS[session.state]}
        value={(100 * measured.length) / settings.lines}
      />
      {!measured.length ? (
        <Empty title="No line is measured">
          {hasEnded(session)
            ? "The session ended before its first answer."
            : scanner
              ? "Waiting for the simulated scanner, which takes its turn among the server's jobs."
              : "Waiting for the scanner. Check that its script is running."}
        </Empty>
      ) : (
        <>
          <SimpleGrid cols={{ base: 1, sm: 3 }} spacing="xs">
            {Object.entries(revisions).map(([layer, revision]) => {
              const { title, legend } = LAYERS[layer as keyof typeof LAYERS];
              return (
                <Panel key={title} title={title}>
                  <Viewer
                    frame={frame}
                    image={{
                      url: withQuery(`${route}/layers/${layer}.png`, { revision }),
                      opacity: 1,
                      mark: layer === "kspace" ? undefined : RECONSTRUCTION,
                    }}
                  />
                  <Group justify="space-between" gap="xs" wrap="nowrap">
                    <div style={{ flex: 1 }}>{legend}</div>
                    <Button
                      size="compact-xs"
                      variant="default"
                      aria-label={`${title} as .npy`}
                      onClick={() => save.mutate(layer)}
                    >
                      .npy
                    </Button>
                  </Group>
                </Panel>
              );
            })}
          </SimpleGrid>
          <SimpleGrid cols={{ base: 1, sm: 3 }} spacing="xs">
            <Panel title="Phase-encode lines">
              <Lines height={frame.height} lines={measured} asked={question?.lines} />
              <Hint>
                Lines 0 to {frame.height - 1}, from the left. Tall blue bars are measured.
                {question && ` Short yellow ones come next: ${question.lines.join(", ")}.`}
              </Hint>
              <MaskDownloads route={`${route}/mask`} stem={`${stemOf(session)}-mask`} />
            </Panel>
            <Gains update={update} />
          </SimpleGrid>
        </>
      )}
    </Stack>
  );
}

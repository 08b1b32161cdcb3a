import { Button, Checkbox, Group, SegmentedControl, Slider, Stack, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { interpolateMagma, interpolateViridis } from "d3-scale-chromatic";
import { useState } from "react";

import { api, bySlice, dataOf, type Wire } from "../api/client";
import { withQuery } from "../api/url";
import { Hint, Panel } from "../parts/states";
import { Stepper } from "../parts/Stepper";
import { useContrast } from "../viewer/Contrast";
import { Legend } from "../viewer/Legend";
import { Boxes, COLOURS } from "../viewer/shapes";
import { Viewer } from "../viewer/Viewer";
import { useClean } from "./Clean";
import { DoubtLegend, Flaws } from "./Doubt";
import { IntervalCharts } from "./IntervalCharts";
import { useRegions } from "./Regions";
import { Replay } from "./Replay";
import { dwellOf, hasEnded, hasScorer, settingsOf } from "./session";

export function StackView({ update }: { update: Wire["Update"] }) {
  const { session } = update;
  const { policy, instrument, full_scans, trial } = settingsOf(session);
  const [held, hold] = useState<{ slice: number; until?: number }>();
  const [overlay, setOverlay] = useState("none");
  const [opacity, setOpacity] = useState(0.6);
  const [wantsQuestions, setShowsQuestions] = useState<boolean>();
  const { slice, until } = held ?? { slice: update.slice };
  const hasMasks = policy === "targeted" && instrument.masks;
  const showsQuestions = wantsQuestions ?? (until !== undefined || !hasEnded(session));
  const revision = slice < session.slices_done ? undefined : update.revision;
  const contrast = useContrast("sessions", session.id, slice, revision);
  const clean = useClean(session, { slice, isReplay: until !== undefined, levels: contrast.query });
  const regions = useRegions(update, slice);
  const outlines = useQuery({
    queryKey: ["questions", session.id, slice, revision],
    queryFn: () =>
      dataOf(api.GET("/v1/sessions/{id}/pictures/{n}/questions", bySlice(session.id, slice))),
    placeholderData: (old, query) => (query?.queryKey[2] === slice ? old : undefined),
    gcTime: 0,
  });
  const questions = outlines.data ?? [];
  const answered = questions.filter(({ status }) => status === "answered");
  const past = answered.filter(({ id }) => until === undefined || id <= until);
  const waiting = questions.filter(({ status }) => status === "open" || status === "claimed");
  const url = (layer: string, query = {}) =>
    withQuery(`/v1/sessions/${session.id}/pictures/${slice}/${layer}.png`, {
      revision,
      until,
      ...query,
    });

  return (
    <div className="beside">
      <Stack gap="xs">
        <Viewer
          frame={instrument}
          pixelNm={instrument.pixel_size_nm}
          image={
            contrast.query && {
              url: url(clean.layer, contrast.query),
              opacity: 1,
              mark: clean.mark,
            }
          }
          overlay={overlay === "none" ? undefined : { url: url(overlay), opacity }}
          outlines={showsQuestions && hasMasks ? { url: url("outlines"), opacity: 1 } : undefined}
          tool={regions.tool}
          shapes={
            <>
              {showsQuestions && (
                <g aria-label="Questions">
                  {!hasMasks && <Boxes boxes={past} stroke={COLOURS.sky} />}
                  {until === undefined ? (
                    <Boxes boxes={waiting} stroke={COLOURS.yellow} strokeDasharray="6 4" />
                  ) : (
                    <Boxes boxes={past.slice(-1)} stroke={COLOURS.yellow} strokeWidth={3} />
                  )}
                </g>
              )}
              {regions.shapes}
            </>
          }
        >
          {() =>
            !session.usage?.questions && (
              <div
                className="plate"
                style={{ top: "45%", left: "50%", translate: "-50%", fontSize: 14 }}
              >
                {session.state !== "running"
                  ? "Nothing has been scanned."
                  : instrument.driver === "simulated"
                    ? "Waiting for the first answer."
                    : "Waiting for the instrument. Check that its bridge or script is running."}
              </div>
            )
          }
        </Viewer>
        <Group gap="xs">
          <Stepper
            noun="Slice"
            value={slice}
            last={update.slice}
            onChange={(slice) => hold({ slice })}
          />
          {!hasEnded(session) && (
            <Checkbox
              label="Follow the beam"
              checked={!held}
              onChange={() => hold(held ? undefined : { slice })}
            />
          )}
          <Flaws session={session} slice={slice} />
        </Group>
        {policy === "interval" && (
          <IntervalCharts session={session} slice={slice} until={until} revision={revision} />
        )}
      </Stack>
      <Stack gap="sm">
        {policy === "sparse" && clean.panel}
        <Panel title="Display">
          <Group>{contrast.control}</Group>
          <SegmentedControl
            aria-label="Overlay"
            size={trial ? "xs" : "sm"}
            value={overlay}
            onChange={setOverlay}
            data={[
              { value: "none", label: "Image" },
              { value: "dose", label: "Dose" },
              ...(trial ? [{ value: "planned", label: "Planned" }] : []),
              ...(hasScorer(policy) ? [{ value: "posterior", label: "Posterior" }] : []),
              ...(policy === "targeted" ? [{ value: "doubt", label: "Doubt" }] : []),
            ]}
          />
          {["dose", "planned"].includes(overlay) && (
            <Legend
              colours={interpolateMagma}
              low={dwellOf(session, 1)}
              high={`${dwellOf(session, full_scans)} (log)`}
            />
          )}
          {overlay === "planned" && <Hint>The dose that adapting would have given.</Hint>}
          {overlay === "posterior" && (
            <Legend colours={interpolateViridis} low="0" high="1: surely a target" />
          )}
          {overlay === "doubt" && <DoubtLegend />}
          {["planned", "posterior", "doubt"].includes(overlay) && until !== undefined && (
            <Hint>A slice keeps only the last of this layer, so it does not replay.</Hint>
          )}
          {overlay !== "none" && (
            <Group gap="xs">
              <Text size="sm" w={58}>
                Opacity
              </Text>
              <Slider
                flex={1}
                thumbLabel="Opacity"
                label={null}
                min={0.1}
                max={1}
                step={0.05}
                value={opacity}
                onChange={setOpacity}
              />
            </Group>
          )}
          <Checkbox
            label="Outline the questions"
            checked={showsQuestions}
            onChange={() => setShowsQuestions(!showsQuestions)}
          />
        </Panel>
        <Panel title="Replay">
          <Replay
            key={slice}
            session={session}
            questions={answered}
            shown={past.length}
            isOn={until !== undefined}
            onChange={(until) => hold({ slice, until })}
          />
          {outlines.error && (
            <Button variant="default" onClick={() => outlines.refetch()}>
              Load the questions again
            </Button>
          )}
        </Panel>
        {regions.panel}
        {policy !== "sparse" && clean.panel}
      </Stack>
    </div>
  );
}

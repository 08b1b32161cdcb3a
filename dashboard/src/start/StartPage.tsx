import { Button, Checkbox, NativeSelect, SimpleGrid, Stack } from "@mantine/core";
import { useState } from "react";

import type { Wire } from "../api/client";
import { useScorers } from "../api/lists";
import { figure } from "../parts/format";
import { Heading, Hint, Panel } from "../parts/states";
import { hasScorer } from "../sessions/session";
import { Forecast } from "./Forecast";
import { useInstrument } from "./Instrument";
import { useSessionName } from "./name";
import { DECIMAL, useNumbers } from "./numbers";
import { useStart } from "./starting";

type Request = Wire["SessionRequest"];

const SYNTHETIC = { value: "builtin:synthetic", label: "Built in, for the synthetic tissue only" };
const POLICIES = [
  { value: "targeted", label: "Targeted: survey, then top up the targets" },
  { value: "interval", label: "Interval: question each strip, as in the paper" },
  { value: "sparse", label: "Sparse: scan some pixels and reconstruct the rest, with no labels" },
  { value: "uniform", label: "Uniform: the full dose everywhere" },
];

export function StartPage(given: { scorer?: string; sample?: string }) {
  const name = useSessionName();
  const [policy, setPolicy] = useState<Request["policy"]>("targeted");
  const [chosen, choose] = useState(given.scorer);
  const [isTrial, setTrial] = useState(false);
  const [pauses, setPauses] = useState(true);
  const [isFaithful, setFaithful] = useState(false);
  const [isAdaptive, setAdaptive] = useState(true);
  const scorers = useScorers();
  const instrument = useInstrument(given.sample);
  const run = useNumbers({
    slices: given.sample ? "" : 20,
    dwell_us: "",
    slice_thickness_nm: "",
    cut_time_s: 0,
  });
  const aim = useNumbers({ missed: 3, margin_px: 0, background_dwell_us: "", time_budget_h: "" });
  const sparse = useNumbers({ scanned: 25 });
  const start = useStart();

  const options = instrument.isSynthetic ? [SYNTHETIC, ...scorers.options] : scorers.options;
  const scorer = (options.find(({ value }) => value === chosen) ?? options.at(0))?.value;
  const { missed, ...targeted } = aim.values;
  const { scanned } = sparse.values;
  const hasDose = run.values.dwell_us || !instrument.needsDose;
  const isReady =
    hasDose && instrument.value && !scorers.query.isPending && (scorer || !hasScorer(policy));
  const request: Request = {
    policy,
    instrument: instrument.value,
    ...run.values,
    ...(!pauses && { on_debris: "warn", on_unchanged: "warn" }),
    ...(hasScorer(policy) && { scorer }),
    ...(policy === "targeted" && {
      ...targeted,
      miss_rate: missed && missed / 100,
      trial: isTrial,
    }),
    ...(policy === "interval" && { faithful: isFaithful }),
    ...(policy === "sparse" && { scanned_share: scanned && scanned / 100, adaptive: isAdaptive }),
  };

  return (
    <Stack maw={1000} mx="auto">
      <Heading title="New session" />
      <div className="beside">
        <Stack gap="sm">
          <Panel title="What to acquire">
            {name.field}
            {instrument.fields}
            <SimpleGrid cols={{ base: 2, sm: 4 }} spacing="xs" style={{ alignItems: "end" }}>
              {run.field("slices", "Slices", {
                placeholder: instrument.value && "specimen" in instrument.value ? "all" : "",
              })}
              {run.field("dwell_us", "Full dose, µs a pixel", instrument.doseField)}
              {run.field("slice_thickness_nm", "Thickness, nm", {
                ...DECIMAL,
                placeholder: "unknown",
              })}
              {run.field("cut_time_s", "One cut, s", DECIMAL)}
            </SimpleGrid>
            <Checkbox
              label="Pause when debris stays after a sweep, or two cuts in a row take nothing off"
              checked={pauses}
              onChange={() => setPauses(!pauses)}
            />
          </Panel>
          <Panel title="How to spend the dose">
            <NativeSelect
              label="Policy"
              data={POLICIES}
              value={policy}
              onChange={(event) => setPolicy(event.target.value as typeof policy)}
            />
            {hasScorer(policy) &&
              (scorer ? (
                <NativeSelect
                  label="Scorer"
                  data={options}
                  value={scorer}
                  onChange={(event) => choose(event.target.value)}
                />
              ) : (
                <Hint>
                  This policy needs a scorer. Label a sample under Samples, and train one there. The
                  sparse policy needs none.
                </Hint>
              ))}
            {policy === "targeted" && (
              <>
                <SimpleGrid cols={{ base: 2, sm: 4 }} spacing="xs" style={{ alignItems: "end" }}>
                  {aim.field("missed", "Misses allowed, %", DECIMAL)}
                  {aim.field("margin_px", "Margin, px")}
                  {aim.field("background_dwell_us", "Least dose, µs", {
                    ...DECIMAL,
                    placeholder: figure(instrument.scanUs),
                  })}
                  {aim.field("time_budget_h", "Time budget, h", {
                    ...DECIMAL,
                    placeholder: "none",
                  })}
                </SimpleGrid>
                <Checkbox
                  label="Trial: scan everything, and see what adapting would have saved and missed"
                  checked={isTrial}
                  onChange={() => setTrial(!isTrial)}
                />
              </>
            )}
            {policy === "sparse" && (
              <>
                {sparse.field("scanned", "Pixels scanned, %", {
                  ...DECIMAL,
                  min: 5,
                  max: 90,
                  maw: 160,
                })}
                <Checkbox
                  label="Choose them by what they would tell, where that beats a regular lattice"
                  checked={isAdaptive}
                  onChange={() => setAdaptive(!isAdaptive)}
                />
              </>
            )}
            {policy === "interval" && (
              <Checkbox
                label="Algorithm 1 as printed (needs an SVM; slower, and may leave pixels unscanned)"
                checked={isFaithful}
                onChange={() => setFaithful(!isFaithful)}
              />
            )}
          </Panel>
          <Button
            size="md"
            disabled={!isReady}
            loading={start.isPending}
            onClick={() => start.mutate({ ...request, name: name.value })}
          >
            Start
          </Button>
        </Stack>
        <Panel title="Forecast">
          {isReady ? (
            <Forecast request={request} sample={given.sample} />
          ) : (
            <Hint>It appears once there is an instrument, a dose and a scorer.</Hint>
          )}
        </Panel>
      </div>
    </Stack>
  );
}

import { Button, Checkbox, NativeSelect, SimpleGrid, Stack, TextInput } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { useRef, useState } from "react";
import { useLocation } from "wouter";

import { api, dataOf, type Wire } from "../api/client";
import { useScorers } from "../api/lists";
import { Heading, Hint, Panel } from "../parts/states";
import { Forecast } from "./Forecast";
import { useInstrument } from "./Instrument";
import { DECIMAL, useNumbers } from "./numbers";

type Request = Wire["SessionRequest"];

const SYNTHETIC = { value: "builtin:synthetic", label: "Built in, for the synthetic tissue only" };
const POLICIES = [
  { value: "targeted", label: "Targeted: survey, then top up the targets" },
  { value: "interval", label: "Interval: question each strip, as in the paper" },
  { value: "uniform", label: "Uniform: the full dose everywhere" },
];

/** The same request sent again, as after a lost reply, starts no second session. */
export function useStart() {
  const [, navigate] = useLocation();
  const keys = useRef<Record<string, string>>({});
  return useMutation({
    mutationFn(body: Request) {
      const key = (keys.current[JSON.stringify(body)] ??= crypto
        .getRandomValues(new Uint32Array(4))
        .join("-"));
      return dataOf(
        api.POST("/v1/sessions", { body, params: { header: { "idempotency-key": key } } }),
      );
    },
    onSuccess: ({ id }) => navigate(`/sessions/${id}`),
  });
}

export function StartPage(given: { scorer?: string; sample?: string }) {
  const [name, setName] = useState("");
  const [policy, setPolicy] = useState<Request["policy"]>("targeted");
  const [chosen, choose] = useState(given.scorer);
  const [isTrial, setTrial] = useState(false);
  const [isFaithful, setFaithful] = useState(false);
  const scorers = useScorers();
  const instrument = useInstrument(given.sample);
  const run = useNumbers({
    slices: given.sample ? "" : 20,
    full_scans: 600,
    slice_thickness_nm: "",
    cut_time_s: 0,
  });
  const aim = useNumbers({ missed: 3, margin_px: 0, background_scans: 1, time_budget_h: "" });
  const start = useStart();

  const options = instrument.isSynthetic ? [SYNTHETIC, ...scorers.options] : scorers.options;
  const scorer = (options.find(({ value }) => value === chosen) ?? options.at(0))?.value;
  const { missed, ...targeted } = aim.values;
  const isReady = instrument.value && !scorers.query.isPending && (scorer || policy === "uniform");
  const request: Request = {
    policy,
    instrument: instrument.value,
    ...run.values,
    ...(policy !== "uniform" && { scorer }),
    ...(policy === "targeted" && {
      ...targeted,
      miss_rate: missed && missed / 100,
      trial: isTrial,
    }),
    ...(policy === "interval" && { faithful: isFaithful }),
  };

  return (
    <Stack maw={1000} mx="auto">
      <Heading title="New session" />
      <div className="beside">
        <Stack gap="sm">
          <Panel title="What to acquire">
            <TextInput
              label="Session name"
              maxLength={200}
              value={name}
              onChange={(event) => setName(event.target.value)}
            />
            {instrument.fields}
            <SimpleGrid cols={{ base: 2, sm: 4 }} spacing="xs" style={{ alignItems: "end" }}>
              {run.field("slices", "Slices", {
                placeholder: instrument.value && "specimen" in instrument.value ? "all" : "",
              })}
              {run.field("full_scans", "Full dose, in scans")}
              {run.field("slice_thickness_nm", "Thickness, nm", {
                ...DECIMAL,
                placeholder: "unknown",
              })}
              {run.field("cut_time_s", "One cut, s", DECIMAL)}
            </SimpleGrid>
          </Panel>
          <Panel title="How to spend the dose">
            <NativeSelect
              label="Policy"
              data={POLICIES}
              value={policy}
              onChange={(event) => setPolicy(event.target.value as typeof policy)}
            />
            {policy !== "uniform" &&
              (scorer ? (
                <NativeSelect
                  label="Scorer"
                  data={options}
                  value={scorer}
                  onChange={(event) => choose(event.target.value)}
                />
              ) : (
                <Hint>
                  This policy needs a scorer. Label a sample under Samples, and train one there.
                </Hint>
              ))}
            {policy === "targeted" && (
              <>
                <SimpleGrid cols={{ base: 2, sm: 4 }} spacing="xs" style={{ alignItems: "end" }}>
                  {aim.field("missed", "Misses allowed, %", DECIMAL)}
                  {aim.field("margin_px", "Margin, px")}
                  {aim.field("background_scans", "Least dose, scans")}
                  {aim.field("time_budget_h", "Time budget, h", {
                    ...DECIMAL,
                    placeholder: "none",
                  })}
                </SimpleGrid>
                <Checkbox
                  label="Trial: scan everything, and record what would have been skipped"
                  checked={isTrial}
                  onChange={() => setTrial(!isTrial)}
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
        </Stack>
        <Panel title="Forecast">
          {isReady ? (
            <Forecast request={request} />
          ) : (
            <Hint>It appears once there is an instrument and a scorer.</Hint>
          )}
          <Button
            size="md"
            disabled={!isReady}
            loading={start.isPending}
            onClick={() => start.mutate({ ...request, name: name.trim() || undefined })}
          >
            Start
          </Button>
        </Panel>
      </div>
    </Stack>
  );
}

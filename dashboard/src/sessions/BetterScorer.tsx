import { Button, NativeSelect, Stack } from "@mantine/core";
import { useMutation, useQuery } from "@tanstack/react-query";
import { useState } from "react";

import { api, byId, dataOf, refresh } from "../api/client";
import { useOfGroup, useSamples, useScorers } from "../api/lists";
import { useMe } from "../api/me";
import { Hint, Panel } from "../parts/states";
import { Training } from "../samples/Training";
import { hasEnded, type Session } from "./session";

/** Trains on a sample and this session's marks, and hands the result to the running session. */
export function BetterScorer({ session, sample }: { session: Session; sample?: string | null }) {
  const [scorers, samples] = [useScorers(session.group), useOfGroup(useSamples().data)];
  const isOwn = useMe().data?.group === session.group;
  const [chosenSample, chooseSample] = useState<string>();
  const [chosenScorer, chooseScorer] = useState<string>();
  const changes = useQuery({
    queryKey: ["changes", session.id],
    queryFn: () => dataOf(api.GET("/v1/sessions/{id}/changes", byId(session.id))),
  });
  const switched = changes.data?.find(
    ({ scorer_id }) => scorer_id === changes.data.at(-1)?.scorer_id,
  );
  const inUse = switched?.scorer_id ?? session.scorer_id;
  const current = scorers.all.find(({ id }) => id === inUse);
  const labelled = samples.filter(({ masks }) => masks > 0);
  const source =
    labelled.find(({ id }) => id === (chosenSample ?? sample)) ??
    labelled.find(({ name }) => name === current?.name) ??
    labelled[0];
  const name = current?.name ?? source?.name;
  const next =
    chosenScorer ?? (scorers.trained.find((each) => each.name === name) ?? scorers.trained[0])?.id;
  const change = useMutation({
    mutationFn: () =>
      api.POST("/v1/sessions/{id}/changes", { ...byId(session.id), body: { scorer: next } }),
    onSuccess: () => refresh("changes"),
  });

  return (
    <Stack gap="sm">
      <Panel title="Train again">
        {!isOwn ? (
          <Hint>Only a key of the group {session.group} can train on its marks.</Hint>
        ) : source ? (
          <>
            <NativeSelect
              label="From the marked tiles and this sample"
              data={labelled.map(({ id, name }) => ({ value: id, label: name }))}
              value={source.id}
              onChange={(event) => chooseSample(event.target.value)}
            />
            <Training sample={source.id} name={name} kind={current?.kind} sessions={[session.id]} />
          </>
        ) : (
          <Hint>Training needs a labelled sample besides the marks. Make one under Samples.</Hint>
        )}
      </Panel>
      {!hasEnded(session) && next && (
        <Panel title="Switch scorer">
          <NativeSelect
            label="Scorer"
            data={scorers.options}
            value={next}
            onChange={(event) => chooseScorer(event.target.value)}
          />
          <Button
            disabled={next === inUse}
            loading={change.isPending}
            onClick={() => change.mutate()}
          >
            Use it from the next slice
          </Button>
          <Hint>
            {next !== inUse
              ? "The switch goes into the log and the report."
              : switched && inUse !== session.scorer_id
                ? `This one is in use from slice ${switched.slice} on.`
                : "This one is in use."}
          </Hint>
        </Panel>
      )}
    </Stack>
  );
}

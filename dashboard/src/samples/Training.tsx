import { Alert, Button, NativeSelect, Progress, Text } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";

import { api, byId, refresh, type Wire } from "../api/client";
import { isTraining, useScorers } from "../api/lists";
import { count, percent, sentence } from "../parts/format";
import { Hint, Warnings } from "../parts/states";

const RECIPES = {
  quick: { label: "Quick, to check the labels", kind: "neural", effort: 0.04 },
  thorough: { label: "Thorough, for a real run", kind: "neural", effort: 1 },
  svm: { label: "SVM, for the interval policy", kind: "svm", effort: 1 },
} as const;

interface Props {
  sample: string;
  /** Training under a name in use adds a version to it. */
  name: string;
  kind?: Wire["ScorerInfo"]["kind"];
  sessions?: string[];
  /** Settles once the labels are on the server. */
  prepare?: () => Promise<unknown>;
}

export function Training({ sample, name, kind, sessions, prepare }: Props) {
  const [chosen, choose] = useState<keyof typeof RECIPES>();
  const recipe = chosen ?? (kind === "svm" ? "svm" : "quick");
  const newest = useScorers().all.find((scorer) => scorer.name === name);
  const train = useMutation({
    async mutationFn() {
      await prepare?.();
      const { kind, effort } = RECIPES[recipe];
      await api.POST("/v1/scorers", { body: { name, specimen: sample, kind, effort, sessions } });
    },
    onSuccess: () => refresh("scorers"),
    meta: { showsItsError: true },
  });
  const stop = useMutation({
    mutationFn: (job: string) => api.POST("/v1/jobs/{id}/cancel", byId(job)),
    onSuccess: () => refresh("scorers"),
  });

  if (newest && isTraining(newest))
    return (
      <>
        <Progress aria-label="Training" animated value={100 * newest.job.progress} />
        <Hint>
          {newest.job.state === "queued"
            ? "Waiting its turn"
            : `Training: ${Math.round(100 * newest.job.progress)}%`}
          . It goes on if you leave this page.
        </Hint>
        <Button
          variant="default"
          loading={stop.isPending}
          onClick={() => stop.mutate(newest.job.id)}
        >
          Stop training
        </Button>
      </>
    );
  const error = train.error?.message ?? newest?.job.error;
  return (
    <>
      <NativeSelect
        aria-label="Kind of training"
        data={Object.entries(RECIPES).map(([value, { label }]) => ({ value, label }))}
        value={recipe}
        onChange={(event) => choose(event.target.value as typeof recipe)}
      />
      <Button
        variant={newest ? "default" : "filled"}
        disabled={!name}
        loading={train.isPending}
        onClick={() => train.mutate()}
      >
        {newest ? "Train again" : "Train"}
      </Button>
      {error && (
        <Alert color="red" p="xs">
          {sentence(error)}
        </Alert>
      )}
      {newest?.job.state === "finished" && <Summary {...newest} />}
    </>
  );
}

function Summary({ summary }: Wire["ScorerInfo"]) {
  const { jaccard, marked_tiles, warnings } = summary as {
    jaccard?: number;
    marked_tiles?: number;
    warnings?: string[];
  };
  return (
    <>
      <Text size="sm" role="status">
        Trained{marked_tiles ? `, with ${count(marked_tiles, "marked tile")}` : ""}.
        {jaccard != null && ` Overlap with labels that it had not seen: ${percent(jaccard)}.`}
      </Text>
      <Warnings messages={warnings ?? []} />
    </>
  );
}

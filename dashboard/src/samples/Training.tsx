import { Button, NativeSelect, Text } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";

import { api, refresh, type Wire } from "../api/client";
import { useScorers } from "../api/lists";
import { count, percent } from "../parts/format";
import { isUnderWay, JobProgress } from "../parts/Job";
import { Failure, Warnings } from "../parts/states";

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

  if (newest && isUnderWay(newest.job))
    return <JobProgress job={newest.job} doing="Training" onStopped={() => refresh("scorers")} />;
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
      <Failure message={train.error?.message ?? newest?.job.error} />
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

import { Button, Progress } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";

import { ForOperators } from "../access/Only";
import { api, byId, type Wire } from "../api/client";
import { Hint } from "./states";

export const PROGRESS_MS = 700;

export const isUnderWay = (job?: Pick<Wire["JobInfo"], "state"> | null) =>
  job?.state === "queued" || job?.state === "running";

interface Props {
  job: Wire["JobInfo"];
  /** Such as "Training". */
  doing: string;
  onStopped: () => unknown;
}

export function JobProgress({ job, doing, onStopped }: Props) {
  const stop = useMutation({
    mutationFn: () => api.POST("/v1/jobs/{id}/cancel", byId(job.id)),
    onSuccess: onStopped,
  });
  return (
    <>
      <Progress aria-label={doing} animated value={100 * job.progress} />
      <Hint>
        {job.state === "queued"
          ? "Waiting its turn"
          : `${doing}: ${Math.round(100 * job.progress)}%`}
        . It goes on if you leave this page.
      </Hint>
      <ForOperators>
        <Button variant="default" loading={stop.isPending} onClick={() => stop.mutate()}>
          Stop {doing.toLowerCase()}
        </Button>
      </ForOperators>
    </>
  );
}

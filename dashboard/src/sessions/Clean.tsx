import { Button, Group, SegmentedControl } from "@mantine/core";
import { useMutation, useQuery } from "@tanstack/react-query";
import { interpolateViridis } from "d3-scale-chromatic";
import { useState } from "react";

import { ForOperators } from "../access/Only";
import { api, byId, dataOf } from "../api/client";
import { count, figure } from "../parts/format";
import { isUnderWay, JobProgress, PROGRESS_MS } from "../parts/Job";
import { Failure, Hint, Panel, Pending } from "../parts/states";
import { Legend } from "../viewer/Legend";
import { RECONSTRUCTION } from "../viewer/tiles";
import { type Session, settingsOf } from "./session";

const LAYERS = [
  { value: "image", label: "Measured" },
  { value: "clean", label: "Mean" },
  { value: "clean_sd", label: "Std. dev." },
];

interface View {
  slice: number;
  isReplay: boolean;
  levels?: { low?: number; high?: number };
}

/** Which layer to draw, the mark that it must carry, and the panel that chooses and makes it. */
export function useClean(session: Session, { slice, isReplay, levels }: View) {
  const [wanted, want] = useState("image");
  const id = byId(session.id);
  const clean = useQuery({
    queryKey: ["clean", session.id],
    queryFn: () => dataOf(api.GET("/v1/sessions/{id}/clean", id)),
    refetchInterval: ({ state }) => isUnderWay(state.data?.job) && PROGRESS_MS,
    gcTime: 0,
  });
  const make = useMutation({
    mutationFn: (slices?: number[]) =>
      api.POST("/v1/sessions/{id}/clean", { ...id, body: { slices } }),
    onSuccess() {
      if (wanted === "image") want("clean");
      return clean.refetch();
    },
  });

  const { slices = [], job } = clean.data ?? {};
  const [isMade, isFinished] = [slices.includes(slice), slice < session.slices_done];
  const layer = isMade && !isReplay ? wanted : "image";
  const missing = session.slices_done - slices.length;
  const { low, high } = levels ?? {};
  const order = (label: string, slices?: number[]) => (
    <Button
      size="xs"
      flex="auto"
      variant={settingsOf(session).policy === "sparse" ? "filled" : "default"}
      disabled={make.isPending}
      onClick={() => make.mutate(slices)}
    >
      {label}
    </Button>
  );

  const panel = (
    <Panel title="Clean view">
      {slices.length > 0 && (
        <SegmentedControl aria-label="Layer" data={LAYERS} value={wanted} onChange={want} />
      )}
      {layer === "clean_sd" && low != null && high != null && (
        <Legend colours={interpolateViridis} low="0" high={`${figure((high - low) / 4)} levels`} />
      )}
      <Hint>
        {layer !== wanted && slices.length > 0
          ? `You see measured pixels, as ${isReplay ? "a replay has no clean view" : "this slice has no clean view yet"}.`
          : `An estimate of each finished slice, given each pixel's dose. It never replaces measured pixels.`}
        {slices.length > 0 &&
          ` Made for ${slices.length} of ${count(session.slices_done, "slice")}.`}
      </Hint>
      {clean.error && <Pending what="the clean view" {...clean} />}
      {job?.state === "failed" && <Failure message={job.error} />}
      {job && isUnderWay(job) ? (
        <JobProgress job={job} doing="Reconstructing" onStopped={() => clean.refetch()} />
      ) : (
        clean.data &&
        missing > 0 && (
          <ForOperators>
            <Group gap="xs">
              {isFinished && !isMade && order("Reconstruct this slice", [slice])}
              {(missing > 1 || isMade || !isFinished) && order("Reconstruct all")}
            </Group>
          </ForOperators>
        )
      )}
    </Panel>
  );
  return { layer, mark: layer === "image" ? undefined : RECONSTRUCTION, panel };
}

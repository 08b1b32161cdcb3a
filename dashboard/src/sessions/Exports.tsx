import { Button, Progress, SimpleGrid } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";

import { api, byId, dataOf, download, queries, saveReply, type Wire } from "../api/client";
import { PROGRESS_MS } from "../parts/Job";
import { Hint, Panel } from "../parts/states";
import { type Session, stemOf } from "./session";

export function Exports({ session }: { session: Session }) {
  const [progress, setProgress] = useState(0);
  const stack = useMutation({
    async mutationFn(format: Wire["ExportRequest"]["format"]) {
      let job = await dataOf(
        api.POST("/v1/sessions/{id}/exports", { ...byId(session.id), body: { format } }),
      );
      while (job.state === "running") {
        setProgress(job.progress);
        await new Promise((resolve) => setTimeout(resolve, PROGRESS_MS));
        job = await queries.fetchQuery({
          queryKey: ["export", job.id],
          queryFn: () => dataOf(api.GET("/v1/exports/{id}", byId(job.id))),
        });
      }
      if (job.state === "failed") throw new Error(job.error ?? "The export failed.");
      download(job.url);
    },
  });
  const small = useMutation({
    mutationFn: ([route, suffix]: string[]) =>
      saveReply(`/v1/sessions/${session.id}/${route}`, stemOf(session) + suffix),
  });
  const isEmpty = !session.slices_done;
  return (
    <SimpleGrid cols={{ base: 1, sm: 2 }}>
      <Panel title="The stack">
        <Hint>
          The image, the scan counts and the posterior of each finished slice, with the voxel size
          and the settings. A trial's planned dose and a clean view are added where there is one.
        </Hint>
        <Button
          variant="default"
          disabled={stack.isPending}
          onClick={() => stack.mutate("ome.tif")}
        >
          OME-TIFF, for Fiji
        </Button>
        <Button
          variant="default"
          disabled={stack.isPending}
          onClick={() => stack.mutate("ome.zarr.zip")}
        >
          OME-Zarr, zipped, for napari
        </Button>
        {stack.isPending && (
          <>
            <Progress aria-label="Export" value={100 * progress} animated />
            <Hint>
              The server is writing the file. Keep this browser tab open, and the download will
              begin.
            </Hint>
          </>
        )}
      </Panel>
      <Panel title="Methods and figures">
        <Hint>
          {isEmpty
            ? "These need one finished slice."
            : "The report is a single file that prints on one sheet."}
        </Hint>
        <Button
          variant="default"
          disabled={isEmpty || small.isPending}
          onClick={() => small.mutate(["report", "-report.html"])}
        >
          One-page report
        </Button>
        <Button
          variant="default"
          disabled={isEmpty || small.isPending}
          onClick={() => small.mutate(["slices.csv", "-slices.csv"])}
        >
          Dose and time by slice, as CSV
        </Button>
      </Panel>
    </SimpleGrid>
  );
}

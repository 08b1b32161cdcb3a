import { Button, Checkbox, FileButton, Group, Stack, TextInput } from "@mantine/core";
import { useLocalStorage } from "@mantine/hooks";
import { useMutation, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { Link, useLocation } from "wouter";

import { api, byId, dataOf, refresh, tell, type Wire } from "../api/client";
import { useScorers } from "../api/lists";
import { useMayOperate, useMe, useOwnerLabel } from "../api/me";
import { withQuery } from "../api/url";
import { Confirm, type Question } from "../parts/Confirm";
import { count } from "../parts/format";
import { Heading, Hint, Panel, Pending } from "../parts/states";
import { Stepper } from "../parts/Stepper";
import { useContrast } from "../viewer/Contrast";
import { Viewer } from "../viewer/Viewer";
import { useBrush } from "./Brush";
import { PaintLayer } from "./PaintLayer";
import { Training } from "./Training";
import { inOrder, showNotes, upload } from "./uploads";

export function SamplePage({ id }: { id: string }) {
  const sample = useQuery({
    queryKey: ["samples", id],
    queryFn: () => dataOf(api.GET("/v1/specimens/{id}", byId(id))),
  });
  return sample.data ? <Studio sample={sample.data} /> : <Pending what="the sample" {...sample} />;
}

function Studio({ sample }: { sample: Wire["SpecimenInfo"] }) {
  const { id } = sample;
  const [, navigate] = useLocation();
  const [slice, setSlice] = useState(0);
  const [name, setName] = useLocalStorage({ key: `scorer-of-${id}`, defaultValue: sample.name });
  const [showsPaint, setShowsPaint] = useState(true);
  const [showsPrediction, setShowsPrediction] = useState(true);
  const [question, ask] = useState<Question>();
  const [mayOperate, ownerLabel] = [useMayOperate(), useOwnerLabel()];
  const isOwn = useMe().data?.group === sample.group;
  const contrast = useContrast("specimens", id, slice);
  const { painting, tool, controls } = useBrush(sample, slice);
  const scorer = useScorers(sample.group).trained.find((each) => each.name === name.trim());
  const save = async () => painting?.save();
  const turn = useMutation({ mutationFn: (to: number) => save().then(() => setSlice(to)) });
  const erase = useMutation({
    mutationFn: () => api.DELETE("/v1/specimens/{id}", byId(id)),
    onSuccess: () => navigate("/samples"),
  });
  const masks = useMutation({
    async mutationFn({ files, at }: { files: File[]; at?: number }) {
      await save();
      const uploads = [];
      for (const file of inOrder(files))
        uploads.push(await upload(`${id}/masks`, file, { slice: at }));
      showNotes(uploads);
      tell(`The masks labelled ${count(uploads.flatMap(({ slices }) => slices).length, "slice")}.`);
    },
    onSettled: () => refresh("paint"),
  });
  const url = (layer: string, query: Parameters<typeof withQuery>[1]) =>
    withQuery(`/v1/specimens/${id}/pictures/${slice}/${layer}.png`, query);

  return (
    <Stack gap="sm">
      <Heading title={sample.name} badge={<Hint>by {ownerLabel(sample)}</Hint>}>
        {mayOperate && (
          <Button
            variant="default"
            onClick={() =>
              ask({
                title: "Delete this sample?",
                text: "Its slices and labels are erased for good. Trained scorers are kept.",
                verb: "Delete sample",
                act: erase.mutate,
              })
            }
          >
            Delete sample
          </Button>
        )}
        {scorer && mayOperate && isOwn && (
          <Button component={Link} href={`/start/${scorer.id}/${id}`}>
            Forecast and start
          </Button>
        )}
      </Heading>
      <div className={mayOperate ? "beside" : undefined}>
        <Stack gap="xs">
          <Viewer
            frame={sample}
            pixelNm={sample.pixel_size_nm}
            image={contrast.query && { url: url("image", contrast.query), opacity: 1 }}
            overlay={
              scorer && showsPrediction
                ? { url: url("prediction", { scorer: scorer.id }), opacity: 1 }
                : undefined
            }
            tool={mayOperate && showsPaint && !masks.isPending ? tool : undefined}
          >
            {(sight) => painting && showsPaint && <PaintLayer painting={painting} sight={sight} />}
          </Viewer>
          <Group>
            <Stepper noun="Slice" value={slice} last={sample.slices - 1} onChange={turn.mutate} />
            {contrast.control}
          </Group>
          <Group>
            <Checkbox
              label="Show the labels"
              checked={showsPaint}
              onChange={() => setShowsPaint(!showsPaint)}
            />
            {scorer && (
              <Checkbox
                label="Show the prediction (yellow outline)"
                checked={showsPrediction}
                onChange={() => setShowsPrediction(!showsPrediction)}
              />
            )}
          </Group>
        </Stack>
        {mayOperate && (
          <Stack gap="sm">
            <Panel title="1. Label">
              {controls}
              <Hint>
                Or upload masks from Fiji or napari, where 0 is background. They replace the paint
                on their slices.
              </Hint>
              <Group gap="xs" grow>
                <FileButton
                  key={`all${masks.submittedAt}`}
                  multiple
                  onChange={(files) => files.length && masks.mutate({ files })}
                >
                  {(props) => (
                    <Button {...props} size="xs" variant="default" loading={masks.isPending}>
                      Upload masks
                    </Button>
                  )}
                </FileButton>
                <FileButton
                  key={`one${masks.submittedAt}`}
                  onChange={(file) => file && masks.mutate({ files: [file], at: slice })}
                >
                  {(props) => (
                    <Button {...props} size="xs" variant="default" disabled={masks.isPending}>
                      For this slice
                    </Button>
                  )}
                </FileButton>
              </Group>
            </Panel>
            <Panel title="2. Train">
              <TextInput
                label="Scorer name"
                maxLength={200}
                value={name}
                onChange={(event) => setName(event.target.value)}
              />
              {isOwn ? (
                <Training sample={id} name={name.trim()} prepare={save} />
              ) : (
                <Hint>Only a key of the group {sample.group} can train on its samples.</Hint>
              )}
              {scorer && isOwn && (
                <Hint>
                  Paint over what the prediction gets wrong and train again, or go on to the
                  forecast.
                </Hint>
              )}
            </Panel>
          </Stack>
        )}
      </div>
      <Confirm question={question} onClose={() => ask(undefined)} />
    </Stack>
  );
}

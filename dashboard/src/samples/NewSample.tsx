import {
  Button,
  FileInput,
  NumberInput,
  Progress,
  SimpleGrid,
  Stack,
  TextInput,
} from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { useLocation } from "wouter";

import { api, byId, type Wire } from "../api/client";
import { Failure, Heading, Hint, Panel } from "../parts/states";
import { useInstrument } from "../start/Instrument";
import { useNumbers } from "../start/numbers";
import { useStart } from "../start/starting";
import { inOrder, showNotes, upload } from "./uploads";

export function NewSample() {
  const [name, setName] = useState("");
  return (
    <Stack maw={1000} mx="auto">
      <Heading title="New sample" />
      <Hint>
        The scorer learns what to look for from a few slices at full quality. Take them now, or
        upload some of the same tissue at the same pixel size.
      </Hint>
      <TextInput
        label="Sample name"
        maxLength={200}
        maw={490}
        value={name}
        onChange={(event) => setName(event.target.value)}
      />
      <SimpleGrid cols={{ base: 1, sm: 2 }} style={{ alignItems: "start" }}>
        <Take name={name.trim() || undefined} />
        <Upload name={name.trim() || undefined} />
      </SimpleGrid>
    </Stack>
  );
}

function Take({ name }: { name?: string }) {
  const instrument = useInstrument();
  const { values, field } = useNumbers({ slices: 3, dwell_us: "" });
  const start = useStart();
  return (
    <Panel title="Take reference slices">
      {instrument.fields}
      <SimpleGrid cols={2} spacing="xs">
        {field("slices", "Slices", { max: 100 })}
        {field("dwell_us", "Full dose, µs a pixel", instrument.doseField)}
      </SimpleGrid>
      <Hint>
        Each slice is scanned whole, and cut away before the next. When they are done, choose Label
        these slices.
      </Hint>
      <Button
        disabled={!instrument.value || (instrument.needsDose && !values.dwell_us)}
        loading={start.isPending}
        onClick={() =>
          start.mutate({ name, policy: "uniform", instrument: instrument.value, ...values })
        }
      >
        Take slices
      </Button>
    </Panel>
  );
}

function Upload({ name }: { name?: string }) {
  const [, navigate] = useLocation();
  const [files, setFiles] = useState<File[]>([]);
  const [pixelNm, setPixelNm] = useState<number | string>("");
  const [sent, setSent] = useState(0);
  const create = useMutation({
    async mutationFn() {
      setSent(0);
      const [first, ...rest] = inOrder(files);
      const uploads: Wire["Upload"][] = [
        await upload("files", first, { name, pixel_size_nm: pixelNm || undefined }),
      ];
      const { id } = uploads[0].specimen;
      try {
        for (const file of rest) {
          setSent(uploads.length);
          uploads.push(await upload(`${id}/files`, file));
        }
      } catch (error) {
        await api.DELETE("/v1/specimens/{id}", byId(id)); // half a sample would pass for a whole one
        throw error;
      }
      showNotes(uploads);
      navigate(`/samples/${id}`);
    },
    meta: { showsItsError: true },
  });
  return (
    <Panel title="Upload slices">
      <FileInput
        label="Image files"
        description="One stack, or a file for each slice: TIFF, PNG, MRC or NumPy"
        placeholder="Choose files"
        multiple
        value={files}
        onChange={setFiles}
      />
      <NumberInput
        label="Pixel size, nm"
        placeholder="as the files say"
        allowNegative={false}
        hideControls
        value={pixelNm}
        onChange={setPixelNm}
      />
      {create.isPending && (
        <Progress aria-label="Upload" animated value={(100 * (sent + 0.5)) / files.length} />
      )}
      <Failure message={create.error?.message} />
      <Button disabled={!files.length} loading={create.isPending} onClick={() => create.mutate()}>
        Upload
      </Button>
    </Panel>
  );
}

import { Button, Checkbox, FileInput, NativeSelect, SimpleGrid } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";

import { refresh, type Wire } from "../api/client";
import { Failure, Panel } from "../parts/states";
import { inOrder, sendFile, showNotes } from "../samples/uploads";

type Series = Wire["SeriesInfo"];

const HEADER_BYTES = 1024; // the dimensions come first, and the text travels in an address
const AUTOMATIC = { value: "", label: "Automatic" };
const stem = ({ name }: File) => name.replace(/\.[^.]*$/, "");
const isHeader = ({ name }: File) => /\.hdr$/i.test(name);

/** BART keeps an array as two files, which make one request. */
function paired(files: File[]) {
  const pairs = inOrder(files.filter((file) => !isHeader(file))).map((file) => ({
    file,
    header: files.find((each) => isHeader(each) && stem(each) === stem(file)),
  }));
  const lone =
    pairs.find(({ file, header }) => /\.cfl$/i.test(file.name) && !header)?.file ??
    files.find((file) => isHeader(file) && !pairs.some(({ header }) => header === file));
  if (lone) throw new Error(`Choose both ${stem(lone)}.cfl and ${stem(lone)}.hdr.`);
  return pairs;
}

export function SeriesUpload({ onUploaded }: { onUploaded: (series: Series) => void }) {
  const [files, setFiles] = useState<File[]>([]);
  const [content, setContent] = useState("");
  const [axis, setAxis] = useState("");
  const [transpose, setTranspose] = useState(false);
  const upload = useMutation({
    async mutationFn() {
      const kept: Series[] = [];
      for (const { file, header } of paired(files)) {
        const series = await sendFile<Series>("/v1/series", file, {
          content: content || undefined,
          slice_axis: axis || undefined,
          transpose: String(transpose),
          header: await header?.slice(0, HEADER_BYTES).text(),
        });
        kept.push(series);
        // After a refusal, only the files that are not yet kept are sent again.
        setFiles((left) => left.filter((each) => each !== file && each !== header));
        await refresh("series");
        onUploaded(series);
      }
      showNotes(kept);
    },
    meta: { showsItsError: true },
  });
  return (
    <Panel title="Upload MR files">
      <FileInput
        label="Files"
        description="Fully sampled, from one coil: .npy, NIfTI, PNG, TIFF, or a .cfl with its .hdr"
        placeholder="Choose files"
        multiple
        value={files}
        onChange={setFiles}
      />
      <SimpleGrid cols={2} spacing="xs">
        <NativeSelect
          label="Content"
          data={[
            AUTOMATIC,
            { value: "image", label: "Images" },
            { value: "kspace", label: "K-space" },
          ]}
          value={content}
          onChange={(event) => setContent(event.target.value)}
        />
        <NativeSelect
          label="Slice axis"
          data={[AUTOMATIC, "0", "1", "2"]}
          value={axis}
          onChange={(event) => setAxis(event.target.value)}
        />
      </SimpleGrid>
      <Checkbox
        label="Swap phase-encode and readout"
        checked={transpose}
        onChange={() => setTranspose(!transpose)}
      />
      <Failure message={upload.error?.message} />
      <Button
        variant="default"
        disabled={!files.length}
        loading={upload.isPending}
        onClick={() => upload.mutate()}
      >
        Upload
      </Button>
    </Panel>
  );
}

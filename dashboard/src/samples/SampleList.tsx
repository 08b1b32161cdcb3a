import { Anchor, Button, Stack, Table } from "@mantine/core";
import { Link } from "wouter";

import { useSamples } from "../api/lists";
import { figure, moment } from "../parts/format";
import { Empty, Heading, Pending } from "../parts/states";

export function SampleList() {
  const samples = useSamples();
  const body = samples.data?.map((sample) => [
    <Anchor component={Link} href={`/samples/${sample.id}`} size="sm">
      {sample.name}
    </Anchor>,
    `${sample.masks} of ${sample.slices}`,
    `${sample.width} × ${sample.height}${sample.pixel_size_nm ? ` at ${figure(sample.pixel_size_nm)} nm` : ""}`,
    moment(sample.created_at),
  ]);
  return (
    <Stack>
      <Heading title="Samples">
        <Button component={Link} href="/samples/new">
          New sample
        </Button>
      </Heading>
      {!body ? (
        <Pending what="the samples" {...samples} />
      ) : body.length ? (
        <Table.ScrollContainer minWidth={600} type="native">
          <Table
            highlightOnHover
            data={{ head: ["Name", "Slices labelled", "Pixels", "Added"], body }}
          />
        </Table.ScrollContainer>
      ) : (
        <Empty title="No samples yet">
          A sample is a few full-quality slices on which you show the scorer what to look for.
          Choose New sample to take or upload some.
        </Empty>
      )}
    </Stack>
  );
}

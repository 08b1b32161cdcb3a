import { Anchor, Button, Stack, Table } from "@mantine/core";
import { Link } from "wouter";

import { ForOperators } from "../access/Only";
import { useSamples } from "../api/lists";
import { useOwnerLabel } from "../api/me";
import { figure, moment } from "../parts/format";
import { Empty, Heading, Pending } from "../parts/states";

export function SampleList() {
  const [samples, ownerLabel] = [useSamples(), useOwnerLabel()];
  const body = samples.data?.map((sample) => [
    <Anchor component={Link} href={`/samples/${sample.id}`} size="sm">
      {sample.name}
    </Anchor>,
    `${sample.masks} of ${sample.slices}`,
    `${sample.width} × ${sample.height}${sample.pixel_size_nm ? ` at ${figure(sample.pixel_size_nm)} nm` : ""}`,
    ownerLabel(sample),
    moment(sample.created_at),
  ]);
  return (
    <Stack>
      <Heading title="Samples">
        <ForOperators>
          <Button component={Link} href="/samples/new">
            New sample
          </Button>
        </ForOperators>
      </Heading>
      {!body ? (
        <Pending what="the samples" {...samples} />
      ) : body.length ? (
        <Table.ScrollContainer minWidth={600} type="native">
          <Table
            highlightOnHover
            data={{ head: ["Name", "Slices labelled", "Pixels", "Owner", "Added"], body }}
          />
        </Table.ScrollContainer>
      ) : (
        <Empty title="No samples yet">
          A sample is a few full-quality slices on which you show the scorer what to look for. An
          operator takes or uploads them with New sample.
        </Empty>
      )}
    </Stack>
  );
}

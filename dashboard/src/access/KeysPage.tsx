import { Button, Group, Stack, Table, TextInput } from "@mantine/core";
import { useMutation, useQuery } from "@tanstack/react-query";
import { useState } from "react";

import { api, byId, dataOf, refresh, type Wire } from "../api/client";
import { everyPage } from "../api/lists";
import { useMe } from "../api/me";
import { Confirm, type Question } from "../parts/Confirm";
import { moment } from "../parts/format";
import { Empty, Heading, Hint, Pending } from "../parts/states";
import { NewKey } from "./NewKey";

export function KeysPage() {
  const me = useMe().data;
  const [text, setText] = useState("");
  const [question, ask] = useState<Question>();
  const keys = useQuery({
    queryKey: ["keys"],
    queryFn: () => everyPage((query) => api.GET("/v1/keys", { params: { query } })),
  });
  const revoke = useMutation({
    mutationFn: (id: string) => dataOf(api.POST("/v1/keys/{id}/revoke", byId(id))),
    onSuccess: () => refresh("keys"),
  });
  const reinstate = useMutation({
    mutationFn: (id: string) => dataOf(api.POST("/v1/keys/{id}/reinstate", byId(id))),
    onSuccess: () => refresh("keys"),
  });
  const suspension = ({ id, name }: Wire["KeyInfo"]) => (
    <>
      Suspended by a restore
      <Button
        size="compact-sm"
        variant="default"
        aria-label={`Reinstate the key of ${name}`}
        onClick={() =>
          ask({
            title: `Reinstate the key of ${name}?`,
            text: "Do so only if it was not revoked after the backup was taken.",
            verb: "Reinstate",
            act: () => reinstate.mutate(id),
          })
        }
      >
        Reinstate
      </Button>
    </>
  );
  const status = ({ id, name, revoked_at }: Wire["KeyInfo"]) =>
    revoked_at ? (
      `Revoked ${moment(revoked_at)}`
    ) : (
      <Button
        size="compact-sm"
        variant="default"
        aria-label={`Revoke the key of ${name}`}
        loading={revoke.isPending && revoke.variables === id}
        onClick={() =>
          ask({
            title: `Revoke the key of ${name}?`,
            text: `It stops working for good, with its links and sign-ins.${id === me?.id ? " It is the one that you signed in with." : ""}`,
            verb: "Revoke",
            act: () => revoke.mutate(id),
          })
        }
      >
        Revoke
      </Button>
    );
  const body = keys.data
    ?.filter((key) => `${key.name} ${key.role} ${key.group}`.toLowerCase().includes(text))
    .map((key) => [
      key.name,
      key.role,
      key.group ?? <Hint>every group</Hint>,
      moment(key.created_at),
      <Group gap="xs">
        {key.is_suspended && !key.revoked_at && suspension(key)}
        {status(key)}
      </Group>,
    ]);

  return (
    <Stack>
      <Heading title="Keys">
        <TextInput
          aria-label="Filter"
          placeholder="Name, role or group"
          onChange={(event) => setText(event.target.value.trim().toLowerCase())}
        />
      </Heading>
      <div className="beside">
        {!body ? (
          <Pending what="the keys" {...keys} />
        ) : body.length ? (
          <Table.ScrollContainer minWidth={600} type="native">
            <Table data={{ head: ["Name", "Role", "Group", "Made", "Status"], body }} />
          </Table.ScrollContainer>
        ) : (
          <Empty title={text ? "No key matches" : "No keys yet, besides the server's own"}>
            Give each person and each instrument a key of their own, so that the record says who did
            what, and one can be revoked alone.
          </Empty>
        )}
        <NewKey groups={[me, ...(keys.data ?? [])].flatMap((each) => each?.group ?? [])} />
      </div>
      <Confirm question={question} onClose={() => ask(undefined)} />
    </Stack>
  );
}

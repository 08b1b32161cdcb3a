import { Autocomplete, Button, NativeSelect, Stack, TextInput } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";

import { api, dataOf, refresh, type Wire } from "../api/client";
import { Failure, Hint, Panel } from "../parts/states";
import { Secret } from "./Secret";

type Role = Wire["KeyRequest"]["role"];

const ROLES: Record<Role, string> = {
  viewer: "Watches and exports the group's work.",
  operator: "Starts, steers and deletes the group's work.",
  instrument: "Only answers the questions for the bridge of this name.",
  admin: "Reaches every group, and makes keys.",
};

export function NewKey({ groups }: { groups: string[] }) {
  const [name, setName] = useState("");
  const [role, setRole] = useState<Role>("operator");
  const [typed, setTyped] = useState("");
  const group = typed.trim() || undefined;
  const make = useMutation({
    mutationFn: () => dataOf(api.POST("/v1/keys", { body: { name: name.trim(), role, group } })),
    onSuccess() {
      setName("");
      refresh("keys");
    },
    gcTime: 0,
    meta: { showsItsError: true },
  });
  return (
    <Panel title="New key">
      <Stack
        component="form"
        gap="xs"
        onSubmit={(event) => {
          event.preventDefault();
          make.mutate();
        }}
      >
        <TextInput
          label="Name"
          required
          maxLength={200}
          value={name}
          onChange={(event) => setName(event.target.value)}
        />
        <NativeSelect
          label="Role"
          data={Object.keys(ROLES)}
          value={role}
          onChange={(event) => setRole(event.target.value as Role)}
        />
        <Hint>{ROLES[role]}</Hint>
        <Autocomplete
          label="Group"
          placeholder={role === "instrument" ? "every group" : "default"}
          maxLength={64}
          data={[...new Set(groups)].sort()}
          value={typed}
          onChange={setTyped}
        />
        {group && !groups.includes(group) && <Hint>⚠ This makes a new group.</Hint>}
        <Failure message={make.error?.message} />
        <Button type="submit" loading={make.isPending}>
          Make the key
        </Button>
      </Stack>
      {make.data && (
        <Secret
          title={`The key of ${make.data.name}`}
          label="New key"
          value={make.data.key}
          onClose={make.reset}
        >
          Copy it now, as the server keeps only its hash. It serves on the sign-in page, and as
          DWELLWISE_API_KEY.
        </Secret>
      )}
    </Panel>
  );
}

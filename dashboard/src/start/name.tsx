import { TextInput } from "@mantine/core";
import { useState } from "react";

/** A blank name is left out of the request. */
export function useSessionName() {
  const [typed, setTyped] = useState("");
  const field = (
    <TextInput
      label="Session name"
      maxLength={200}
      value={typed}
      onChange={(event) => setTyped(event.target.value)}
    />
  );
  return { value: typed.trim() || undefined, field };
}

import { Alert, Button, Code, Container, PasswordInput, Stack, Text, Title } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { useEffect, useState } from "react";

import { api, dataOf, Refusal } from "../api/client";
import { bearing, setToken } from "../api/token";
import { sentence } from "../parts/format";

export const LINK = /^#sign-in=(.+)$/;

/** Signs in with the link in the address bar, or else with a key. */
export function SignIn({ code }: { code?: string }) {
  const [key, setKey] = useState("");
  const signIn = useMutation({
    mutationFn: (secret: string) => dataOf(api.POST("/v1/sign-in", { headers: bearing(secret) })),
    onSuccess: ({ token }) => setToken(token),
    onSettled: () => code && location.replace("#/"), // takes the code out of the history
    meta: { showsItsError: true },
  });
  useEffect(() => {
    if (code) signIn.mutate(code);
  }, [code]);

  return (
    <Container size={460} mt="15vh" component="main">
      <Stack
        component="form"
        onSubmit={(event) => {
          event.preventDefault();
          signIn.mutate(key.trim());
        }}
      >
        <Title order={1} size="h2">
          Sign in to dwellwise
        </Title>
        <Text>
          Open the link that <Code>dwellwise serve</Code> printed, or enter your key.
        </Text>
        {signIn.error && (
          <Alert color="red">
            {signIn.error instanceof Refusal && signIn.error.status === 401
              ? "That link has expired, or that key is wrong. Use the key, or ask someone who is signed in for a new link."
              : sentence(signIn.error.message)}
          </Alert>
        )}
        <PasswordInput
          label="Key"
          description="From an admin, or the server's own: DWELLWISE_API_KEY, or the file api-key in its data folder"
          required
          value={key}
          onChange={(event) => setKey(event.target.value)}
        />
        <Button type="submit" loading={signIn.isPending}>
          Sign in
        </Button>
      </Stack>
    </Container>
  );
}

import { notifications } from "@mantine/notifications";
import { MutationCache, QueryClient } from "@tanstack/react-query";
import createClient from "openapi-fetch";

import type { components, paths } from "./schema";
import { authorization, setToken } from "./token";

export type Wire = components["schemas"];

/** The server answered, and said no. Asking again will not help. */
export class Refusal extends Error {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
  }
}

/** Every request goes through here. It resolves only with a successful reply. */
export async function send(input: Request | string, init?: RequestInit): Promise<Response> {
  const request = new Request(input, init);
  const isOurs = !request.headers.has("Authorization");
  if (isOurs) request.headers.set("Authorization", authorization().Authorization);
  const reply = await fetch(request).catch(() => {
    throw new Error("The server cannot be reached. Check that dwellwise serve is running.");
  });
  if (reply.ok) return reply;
  if (reply.status === 401 && isOurs) setToken(null);
  const problem = await reply.json().catch(() => ({}));
  const message = problem.detail ?? `The server answered with status ${reply.status}.`;
  throw reply.status < 500 ? new Refusal(message, reply.status) : new Error(message);
}

export const api = createClient<paths>({ fetch: send });

export const dataOf = async <T>(reply: Promise<{ data?: T }>) => (await reply).data as T;

export const byId = (id: string) => ({ params: { path: { id } } });
export const bySlice = (id: string, n: number) => ({ params: { path: { id, n } } });

export const tell = (message: string) => notifications.show({ message });

export const queries: QueryClient = new QueryClient({
  defaultOptions: {
    // The server is often on this machine, so the browser's idea of "offline" means nothing.
    queries: { networkMode: "always", retry: (n, error) => n < 2 && !(error instanceof Refusal) },
    mutations: { networkMode: "always" },
  },
  mutationCache: new MutationCache({
    onError: (error, _variables, _context, mutation) => {
      if (!mutation.meta?.showsItsError)
        notifications.show({
          title: "That did not work",
          message: error.message,
          color: "red",
          autoClose: 15_000,
        });
    },
  }),
});

export const refresh = (...queryKey: string[]) => queries.invalidateQueries({ queryKey });

export function download(url: string, name = "") {
  Object.assign(document.createElement("a"), { href: url, download: name }).click();
}

export async function saveReply(path: string, name: string) {
  const url = URL.createObjectURL(await (await send(path)).blob());
  download(url, name);
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

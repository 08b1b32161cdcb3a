import { notifications } from "@mantine/notifications";
import { MutationCache, QueryClient } from "@tanstack/react-query";
import createClient from "openapi-fetch";

import { sentence } from "../parts/format";
import type { components, paths } from "./schema";
import { bearing, getToken, onNewToken, setToken } from "./token";

export type Wire = components["schemas"];

const RETRY_MS = 1000;
const PASSING = [429, 502, 503, 504];

/** The server answered, and said no. Asking again will not help. */
export class Refusal extends Error {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
  }
}

/** The server is away or too busy, which passes. */
export class Outage extends Error {
  constructor(
    message: string,
    readonly retryMs = RETRY_MS,
  ) {
    super(message);
  }
}

export const delayAfter = (error: unknown) => (error instanceof Outage ? error.retryMs : RETRY_MS);

/** Every request goes through here. It resolves only with a successful reply. */
export async function send(input: Request | string, init?: RequestInit): Promise<Response> {
  const request = new Request(input, init);
  const token = request.headers.has("Authorization") ? undefined : getToken();
  if (token !== undefined) request.headers.set("Authorization", bearing(token).Authorization);
  const reply = await fetch(request).catch(() => {
    throw new Outage("The server cannot be reached. Check that dwellwise serve is running.");
  });
  const { ok, status, headers } = reply;
  if (ok) return reply;
  if (status === 401 && token && token === getToken()) {
    setToken(null);
    tell("Your sign-in has ended, or its key was revoked.");
  }
  const { detail } = await reply.json().catch(() => ({}));
  if (PASSING.includes(status)) {
    const retryMs = 1000 * Number(headers.get("Retry-After")) || undefined;
    throw new Outage(detail ?? "The server is not answering just now. Try again shortly.", retryMs);
  }
  const message = detail ?? `The server answered with status ${status}.`;
  throw status < 500 ? new Refusal(message, status) : new Error(message);
}

export const api = createClient<paths>({ fetch: send });

export const dataOf = async <T>(reply: Promise<{ data?: T }>) => (await reply).data as T;

export const byId = (id: string) => ({ params: { path: { id } } });
export const bySlice = (id: string, n: number) => ({ params: { path: { id, n } } });

export const tell = (message: string) => notifications.show({ message });

export const warn = (title: string, { message }: Error) =>
  notifications.show({ title, message: sentence(message), color: "red", autoClose: 15_000 });

export const queries: QueryClient = new QueryClient({
  defaultOptions: {
    // The server is often on this machine, so the browser's idea of "offline" means nothing.
    queries: {
      networkMode: "always",
      retry: (n, error) => error instanceof Outage || (n < 2 && !(error instanceof Refusal)),
      retryDelay: (_, error) => delayAfter(error),
    },
    // A command is not sent again: it may have been carried out, or no longer be wanted.
    mutations: { networkMode: "always" },
  },
  mutationCache: new MutationCache({
    onError(error, _variables, _context, mutation) {
      if (!mutation.meta?.showsItsError) warn("That did not work", error);
    },
  }),
});

// The next person may be of another group.
onNewToken(() => {
  queries.clear();
  notifications.clean();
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

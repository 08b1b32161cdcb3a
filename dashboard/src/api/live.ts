import { fetchEventSource } from "@microsoft/fetch-event-source";
import { useQuery } from "@tanstack/react-query";
import { useEffect, useState } from "react";

import { PROGRESS_MS } from "../parts/Job";
import { delayAfter, Refusal, send, type Wire } from "./client";

const SILENCE_MS = 25_000; // the server speaks at least every 15 s

export interface Live {
  update?: Wire["Update"];
  events: Wire["Event"][];
  isCutOff: boolean;
  error?: Error;
}

/** A session's pushed updates. After a break they go on from the last event received. */
export function useLive(id: string) {
  const [live, setLive] = useState<Live>({ events: [], isCutOff: false });

  useEffect(() => {
    let connection: AbortController;
    let watchdog: number;
    let lastEvent = "0";
    const cutOff = () => setLive((old) => ({ ...old, isCutOff: true }));

    // A link that dies in silence, as when a phone changes network, raises no error.
    function expectNews() {
      clearTimeout(watchdog);
      watchdog = setTimeout(() => {
        if (document.hidden) return expectNews(); // a hidden tab has closed its stream
        cutOff();
        connection.abort();
        connect();
      }, SILENCE_MS);
    }

    function connect() {
      connection = new AbortController();
      expectNews();
      fetchEventSource(`/v1/sessions/${id}/live`, {
        signal: connection.signal,
        headers: { "last-event-id": lastEvent },
        fetch: send as typeof fetch,
        onmessage(message) {
          expectNews();
          if (!message.data) return;
          lastEvent = message.id;
          const update: Wire["Update"] = JSON.parse(message.data);
          setLive(({ events }) => ({
            update,
            events: update.events?.length ? [...events, ...update.events] : events,
            isCutOff: false,
          }));
        },
        onclose() {
          throw new Error("the server ended the stream");
        },
        onerror(error) {
          if (error instanceof Refusal) throw error;
          cutOff();
          return delayAfter(error);
        },
      }).catch((error) => {
        clearTimeout(watchdog);
        setLive((old) => ({ ...old, error }));
      });
    }

    connect();
    return () => {
      clearTimeout(watchdog);
      connection.abort();
    };
  }, [id]);

  return live;
}

/** Reads again after each update, one read at a time, so that a quick session cannot outrun it. */
export function useFollowing<Data>(
  { session, revision }: Wire["Update"],
  name: string,
  read: () => Promise<Data>,
  isUnsettled?: (data: Data) => boolean,
) {
  const wanted = `${revision} ${session.state}`;
  const { data, error, isFetching, refetch } = useQuery({
    queryKey: [name, session.id],
    queryFn: async () => ({ at: wanted, value: await read() }),
    refetchInterval: ({ state }) => state.data && isUnsettled?.(state.data.value) && PROGRESS_MS,
    gcTime: 0,
  });
  useEffect(() => {
    if (data && data.at !== wanted && !isFetching && !error) refetch();
  }, [wanted, data, isFetching]);
  return { data: error ? undefined : data?.value, error, refetch };
}

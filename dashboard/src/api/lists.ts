import { useQuery } from "@tanstack/react-query";

import { moment } from "../parts/format";
import { isUnderWay, PROGRESS_MS } from "../parts/Job";
import { api, dataOf } from "./client";
import { useMe } from "./me";

const LONGEST_PAGE = 1000;

type Page = { limit: number; offset: number };

export async function everyPage<Item>(read: (query: Page) => Promise<{ data?: Item[] }>) {
  const items: Item[] = [];
  for (;;) {
    const page = await dataOf(read({ limit: LONGEST_PAGE, offset: items.length }));
    items.push(...page);
    if (page.length < LONGEST_PAGE) return items;
  }
}

/** An admin's lists hold every group's things, but a request can name only one group's. */
export function useOfGroup<Item extends { group: string }>(items?: Item[], group?: string) {
  const own = useMe().data?.group;
  return items?.filter((each) => each.group === (group ?? own)) ?? [];
}

export const useSamples = () =>
  useQuery({
    queryKey: ["samples"],
    queryFn: () => everyPage((query) => api.GET("/v1/specimens", { params: { query } })),
  });

export const useInstruments = () =>
  useQuery({
    queryKey: ["instruments"],
    queryFn: () => everyPage((query) => api.GET("/v1/instruments", { params: { query } })),
  });

/** One group's, by default the user's own. Newest first. */
export function useScorers(group?: string) {
  const query = useQuery({
    queryKey: ["scorers"],
    queryFn: () => everyPage((query) => api.GET("/v1/scorers", { params: { query } })),
    refetchInterval: ({ state }) => state.data?.some(({ job }) => isUnderWay(job)) && PROGRESS_MS,
  });
  const all = useOfGroup(query.data, group);
  const trained = all.filter(({ job }) => job.state === "finished");
  const options = trained.map(({ id, name, created_at }, at) => {
    const version = trained.slice(at).filter((each) => each.name === name).length;
    return { value: id, label: `${name}, version ${version} (${moment(created_at)})` };
  });
  return { all, trained, options, query };
}

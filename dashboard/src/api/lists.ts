import { useQuery } from "@tanstack/react-query";

import { moment } from "../parts/format";
import { api, dataOf, type Wire } from "./client";

const ALL = { params: { query: { limit: 1000 } } };
const PROGRESS_MS = 700;

export const isTraining = ({ job }: Wire["ScorerInfo"]) =>
  job.state === "queued" || job.state === "running";

export const useSamples = () =>
  useQuery({ queryKey: ["samples"], queryFn: () => dataOf(api.GET("/v1/specimens", ALL)) });

export const useInstruments = () =>
  useQuery({ queryKey: ["instruments"], queryFn: () => dataOf(api.GET("/v1/instruments", ALL)) });

/** Newest first. */
export function useScorers() {
  const query = useQuery({
    queryKey: ["scorers"],
    queryFn: () => dataOf(api.GET("/v1/scorers", ALL)),
    refetchInterval: ({ state }) => (state.data?.some(isTraining) ? PROGRESS_MS : false),
  });
  const all = query.data ?? [];
  const trained = all.filter(({ job }) => job.state === "finished");
  const options = trained.map(({ id, name, created_at }, at) => {
    const version = trained.slice(at).filter((each) => each.name === name).length;
    return { value: id, label: `${name}, version ${version} (${moment(created_at)})` };
  });
  return { all, trained, options, query };
}

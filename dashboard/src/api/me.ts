import { useQuery } from "@tanstack/react-query";

import { api, dataOf } from "./client";

export const useMe = () =>
  useQuery({ queryKey: ["me"], queryFn: () => dataOf(api.GET("/v1/me")), staleTime: Infinity });

/** It only hides what the server would refuse. */
export function useMayOperate() {
  const role = useMe().data?.role;
  return role === "operator" || role === "admin";
}

/** Tells an admin, who sees every group's things, which of them are another group's. */
export function useOwnerLabel() {
  const own = useMe().data?.group;
  return ({ owner, group }: { owner: string; group: string | null }) =>
    own && group && group !== own ? `${owner} (${group})` : owner;
}

import { useMutation } from "@tanstack/react-query";
import { useRef } from "react";
import { useLocation } from "wouter";

import { api, dataOf, type Wire } from "../api/client";

type Params = { header: { "idempotency-key": string } };

/** The same request sent again, as after a lost reply, starts no second session. */
export function useStarting<Body>(
  post: (body: Body, params: Params) => Promise<{ data?: { id: string } }>,
) {
  const [, navigate] = useLocation();
  const keys = useRef<Record<string, string>>({});
  return useMutation({
    mutationFn(body: Body) {
      const key = (keys.current[JSON.stringify(body)] ??= crypto
        .getRandomValues(new Uint32Array(4))
        .join("-"));
      return dataOf(post(body, { header: { "idempotency-key": key } }));
    },
    onSuccess: ({ id }) => navigate(`/sessions/${id}`),
  });
}

export const useStart = () =>
  useStarting((body: Wire["SessionRequest"], params) => api.POST("/v1/sessions", { body, params }));

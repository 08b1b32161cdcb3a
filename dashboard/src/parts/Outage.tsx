import { Alert } from "@mantine/core";
import { useIsFetching } from "@tanstack/react-query";

import { Outage } from "../api/client";

/** Whether any read is waiting for the server to come back. */
export const useIsWaiting = () =>
  useIsFetching({ predicate: ({ state }) => state.fetchFailureReason instanceof Outage }) > 0;

export const OutageNotice = () => (
  <Alert color="yellow" mb="sm" title="The server is not answering just now">
    What you see may be out of date. The page keeps trying, and will catch up by itself.
  </Alert>
);

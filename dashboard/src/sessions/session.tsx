import { Badge } from "@mantine/core";

import type { Wire } from "../api/client";
import { dwell } from "../parts/format";

export type Session = Wire["SessionInfo"];

/** A session stores its request with every default filled in. */
export const settingsOf = (session: Session) =>
  session.settings as Required<Wire["SessionRequest"]> & {
    instrument: { width: number; height: number; scan_time_ns: number };
  };

/** So many scans, as a dwell time on the session's instrument. */
export const dwellOf = (session: Session, scans: number) =>
  dwell((scans * settingsOf(session).instrument.scan_time_ns) / 1000);

export const nameOf = ({ name, id }: Session) => name ?? `Session ${id.slice(0, 8)}`;

/** For the names of its downloads. */
export const stemOf = (session: Session) =>
  nameOf(session)
    .replace(/[^\p{L}\p{N}]+/gu, "-")
    .replace(/^-|-$/g, "") || session.id;

export const hasScorer = (policy: Wire["SessionRequest"]["policy"]) =>
  policy === "targeted" || policy === "interval";

export const hasEnded = ({ state }: Session) => state !== "running" && state !== "paused";

/** Over the finished slices alone, so that it does not sag while one is under the beam. */
export function speedUp(session: Session) {
  const { usage } = session;
  const { policy, trial } = settingsOf(session);
  if (policy === "sparse" || trial) return undefined; // one gives up quality, and one never adapts
  return usage?.uniform_s ? usage.uniform_s / (usage.uniform_s - (usage.saved_s ?? 0)) : undefined;
}

export const STATE_COLOURS = {
  running: "blue",
  paused: "yellow.4",
  finished: "teal.9",
  cancelled: "gray.7",
  failed: "red.9",
};

export const StateBadge = ({ state }: Pick<Session, "state">) => (
  <Badge color={STATE_COLOURS[state]} autoContrast miw="max-content">
    {state}
  </Badge>
);

import { Alert, Progress, Stack } from "@mantine/core";

import type { Wire } from "../api/client";
import { count, duration, dwell, sentence } from "../parts/format";
import { Stat } from "../parts/states";
import { Saving } from "./Saving";
import { hasEnded, type Session, settingsOf, STATE_COLOURS } from "./session";

export const isWarning = ({ kind }: Wire["Event"]) => kind === "warning" || kind === "stalled";

export function Notices({ session, events }: { session: Session; events: Wire["Event"][] }) {
  const { kind, state, reason, missed_share } = session;
  const warnings = events.filter(isWarning);
  const newest = warnings.at(-1);
  const isPlain = reason?.endsWith("on request") || (kind === "kspace" && state === "finished");
  return (
    <>
      {reason && !isPlain && (
        <Alert
          color={state === "failed" ? "red" : state === "finished" ? "gray" : "yellow"}
          p="xs"
          title={sentence(state)}
        >
          {sentence(reason)}
        </Alert>
      )}
      {missed_share?.flagged && (
        <Alert
          color="red"
          p="xs"
          title={
            settingsOf(session).trial
              ? "Adapting would have missed more than this session tolerates"
              : "The audit has found more misses than this session tolerates"
          }
        >
          {settingsOf(session).trial
            ? "Compare the Planned overlay with the image, label more slices, and train again."
            : "Review its tiles under Audit, mark the misses, and train again."}
        </Alert>
      )}
      {newest && (
        <Alert color="yellow" p="xs">
          <b>Warning{newest.slice != null && ` on slice ${newest.slice}`}:</b> {newest.message}.
          {warnings.length > 1 && ` The log has ${warnings.length - 1} more.`}
        </Alert>
      )}
    </>
  );
}

export function Figures({ session }: { session: Session }) {
  const { usage, slices, slices_done: done } = session;
  if (!usage) return null;
  const { policy, full_scans } = settingsOf(session);
  const left = ((usage.uniform_s - (usage.saved_s ?? 0)) / done) * (slices - done);
  const source = usage.is_measured
    ? `measured, with ${duration(usage.waiting_s ?? 0)} of waiting`
    : `estimate from the ${session.is_simulated ? "simulator" : "instrument"}'s declared costs`;
  return (
    <Stack gap="xs">
      <div className="figures">
        <Stat
          label="Slices"
          value={`${done} of ${slices}`}
          note={`${policy}, ${count(usage.questions, "question")}`}
        />
        <Stat label="Time taken" value={duration(usage.instrument_s)} note={source} />
        {!hasEnded(session) && (
          <Stat
            label="Time left"
            value={done ? duration(left) : "–"}
            note={done ? "estimate" : "known after one slice"}
          />
        )}
        <Stat
          label="Mean dose"
          value={dwell(usage.mean_dwell_us)}
          note={`of ${dwell(usage.dwell_us)} (${count(full_scans, "scan")})`}
        />
        <Saving session={session} usage={usage} />
      </div>
      <Progress
        aria-label="Slices done"
        size="sm"
        color={STATE_COLOURS[session.state]}
        value={(100 * done) / slices}
      />
    </Stack>
  );
}

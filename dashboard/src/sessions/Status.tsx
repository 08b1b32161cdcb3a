import { Alert, Progress, Stack } from "@mantine/core";

import type { Wire } from "../api/client";
import { count, duration, figure, percent, sentence } from "../parts/format";
import { Stat } from "../parts/states";
import { hasEnded, type Session, settingsOf, speedUp, STATE_COLOURS } from "./session";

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
          title="The audit has found more misses than this session tolerates"
        >
          Review its tiles under Audit, mark the misses, and train again.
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
  const { usage, missed_share: missed, slices, slices_done: done } = session;
  if (!usage) return null;
  const [saved, gain] = [usage.saved_s ?? 0, speedUp(session)];
  const { policy, full_scans, instrument } = settingsOf(session);
  const clock = instrument.driver === "simulated" ? "on the simulated clock" : "on the instrument";
  const left = ((usage.uniform_s - saved) / done) * (slices - done);
  return (
    <Stack gap="xs">
      <div className="figures">
        <Stat
          label="Slices"
          value={`${done} of ${slices}`}
          note={`${policy}, ${count(usage.questions, "question")}`}
        />
        {hasEnded(session) ? (
          <Stat label="Time taken" value={duration(usage.instrument_s)} note={clock} />
        ) : (
          <Stat
            label="Time left"
            value={done ? duration(left) : "–"}
            note={done ? clock : "known after one slice"}
          />
        )}
        {policy !== "uniform" && (
          <Stat
            label="Time saved"
            value={done ? duration(saved) : "–"}
            note={
              policy === "sparse"
                ? "by leaving pixels out"
                : gain
                  ? `${figure(gain)}× as fast as uniform`
                  : undefined
            }
          />
        )}
        <Stat
          label="Mean dose"
          value={usage.mean_scans ? figure(usage.mean_scans) : "–"}
          note={`of ${full_scans} scans`}
        />
        {missed && (
          <Stat
            label="Target pixels missed"
            value={missed.checked ? percent(missed.estimate) : "–"}
            note={
              missed.checked
                ? `estimate; 95%: ${percent(missed.low)} to ${percent(missed.high)}`
                : "nothing has been checked yet"
            }
          />
        )}
        {missed && (
          <Stat
            label="Misses expected"
            value={percent(missed.predicted)}
            note="by the scorer itself"
          />
        )}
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

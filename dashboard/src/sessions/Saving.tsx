import type { Wire } from "../api/client";
import { duration, figure, percent } from "../parts/format";
import { Stat } from "../parts/states";
import { type Session, settingsOf, speedUp } from "./session";

/** What a session has saved and missed. A trial has done neither, and says what adapting would. */
export function Saving({ session, usage }: { session: Session; usage: Wire["Usage"] }) {
  const { policy, trial } = settingsOf(session);
  const { missed_share: missed } = session;
  if (trial) return <Trial usage={usage} missed={missed} />;
  const [saved, gain] = [usage.saved_s ?? 0, speedUp(session)];
  const how =
    policy === "sparse" ? "by leaving pixels out" : gain && `${figure(gain)}× as fast as uniform`;
  return (
    <>
      {(policy !== "uniform" || usage.is_measured) && (
        <Stat
          label={saved < 0 ? "Time lost" : "Time saved"}
          value={session.slices_done ? duration(Math.abs(saved)) : "–"}
          note={how ? `${usage.is_measured ? "measured" : "estimate"}; ${how}` : undefined}
        />
      )}
      {missed && (
        <>
          <Stat
            label="Target pixels missed"
            value={missed.checked ? percent(missed.estimate) : "–"}
            note={missed.checked ? interval(missed) : "nothing has been checked yet"}
          />
          <Stat
            label="Misses expected"
            value={percent(missed.predicted)}
            note="by the scorer itself"
          />
        </>
      )}
    </>
  );
}

function Trial({ usage, missed }: { usage: Wire["Usage"]; missed: Session["missed_share"] }) {
  const would = usage.would_save_s;
  return (
    <>
      <Stat
        label={`Adapting would have ${(would ?? 0) < 0 ? "lost" : "saved"}`}
        value={would == null ? "–" : duration(Math.abs(would))}
        note={would == null ? "known after one slice" : `estimate; of ${duration(usage.uniform_s)}`}
      />
      <Stat
        label="Adapting would have missed"
        value={missed ? percent(missed.estimate) : "–"}
        note={missed ? `of target pixels; ${interval(missed)}` : "known after one slice"}
      />
    </>
  );
}

const interval = ({ low, high }: Wire["MissedShare"]) =>
  `estimate; 95%: ${percent(low)} to ${percent(high)}`;

/** For a list. */
export function savingOf({ saved_s = 0, would_save_s: would, is_measured }: Wire["Usage"]) {
  if (would != null)
    return `would have ${would < 0 ? "lost" : "saved"} ${duration(Math.abs(would))} (estimate)`;
  const amount = `${duration(Math.abs(saved_s))}${saved_s < 0 ? " lost" : ""}`;
  return is_measured ? amount : `${amount} (estimate)`;
}

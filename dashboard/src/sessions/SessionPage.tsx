import { Stack, Tabs } from "@mantine/core";
import { type ReactNode, useState } from "react";

import { ForOperators } from "../access/Only";
import { Actions } from "../access/Record";
import type { Wire } from "../api/client";
import { useLive } from "../api/live";
import { useOwnerLabel } from "../api/me";
import { ScanView } from "../mri/ScanView";
import { OutageNotice, useIsWaiting } from "../parts/Outage";
import { Heading, Hint, Pending } from "../parts/states";
import { Audit } from "./Audit";
import { Controls } from "./Controls";
import { Exports } from "./Exports";
import { Localisation } from "./Localisation";
import { Log } from "./Log";
import { hasScorer, nameOf, type Session, settingsOf, StateBadge } from "./session";
import { StackView } from "./StackView";
import { Figures, Notices } from "./Status";

export function SessionPage({ id }: { id: string }) {
  const { update, events, isCutOff, error } = useLive(id);
  // The reply to a command can be ahead of the stream, which is paced on a busy server.
  const [reply, setReply] = useState<{ session: Session; since: number }>();
  const ownerLabel = useOwnerLabel();
  const isSaidAbove = useIsWaiting();
  const lost = isCutOff && !isSaidAbove && <OutageNotice />;
  if (error || !update) return (!error && lost) || <Pending what="the session" error={error} />;
  const session =
    reply?.since === update.last_event
      ? { ...update.session, state: reply.session.state, reason: reply.session.reason }
      : update.session;
  const tabs = Object.entries({
    ...tabsOfItsKind({ ...update, session }),
    Log: <Log events={events} />,
    Record: <Actions subject={id} revision={update.last_event} />,
  });

  return (
    <Stack gap="sm">
      <Heading
        title={nameOf(session)}
        badge={
          <>
            <div role="status" aria-label="State">
              <StateBadge state={session.state} />
            </div>
            <Hint>by {ownerLabel(session)}</Hint>
          </>
        }
      >
        <ForOperators>
          <Controls
            session={session}
            onReply={(session) => setReply({ session, since: update.last_event })}
          />
        </ForOperators>
      </Heading>
      {lost}
      <Notices session={session} events={events} />
      <Figures session={session} />
      <Tabs defaultValue={tabs[0][0]} keepMounted={false}>
        <Tabs.List mb="sm">
          {tabs.map(([name]) => (
            <Tabs.Tab key={name} value={name} px={{ base: "xs", sm: "md" }}>
              {name}
            </Tabs.Tab>
          ))}
        </Tabs.List>
        {tabs.map(([name, content]) => (
          <Tabs.Panel key={name} value={name}>
            {content}
          </Tabs.Panel>
        ))}
      </Tabs>
    </Stack>
  );
}

function tabsOfItsKind(update: Wire["Update"]): Record<string, ReactNode> {
  const { session } = update;
  if (session.kind === "kspace") return { Scan: <ScanView update={update} /> };
  if (session.kind === "scalar") return { Estimate: <Localisation update={update} /> };
  return {
    Stack: <StackView update={update} />,
    ...(hasScorer(settingsOf(session).policy) && { Audit: <Audit session={session} /> }),
    Export: <Exports session={session} />,
  };
}

import { Alert, Stack, Tabs } from "@mantine/core";
import { useState } from "react";

import { useLive } from "../api/live";
import { Heading, Pending } from "../parts/states";
import { Audit } from "./Audit";
import { Controls } from "./Controls";
import { Exports } from "./Exports";
import { Log } from "./Log";
import { nameOf, type Session, settingsOf, StateBadge } from "./session";
import { StackView } from "./StackView";
import { Figures, Notices } from "./Status";

export function SessionPage({ id }: { id: string }) {
  const { update, events, isCutOff, error } = useLive(id);
  // The reply to a command can be ahead of the stream, which is paced on a busy server.
  const [reply, setReply] = useState<{ session: Session; since: number }>();
  const lost = isCutOff && (
    <Alert color="red" title="The connection to the server is lost">
      What you see may be out of date. The page keeps trying, and will catch up by itself.
    </Alert>
  );
  if (error || !update) return (!error && lost) || <Pending what="the session" error={error} />;
  const session =
    reply?.since === update.last_event
      ? { ...update.session, state: reply.session.state, reason: reply.session.reason }
      : update.session;

  return (
    <Stack gap="sm">
      <Heading
        title={nameOf(session)}
        badge={
          <div role="status" aria-label="State">
            <StateBadge state={session.state} />
          </div>
        }
      >
        <Controls
          session={session}
          onReply={(session) => setReply({ session, since: update.last_event })}
        />
      </Heading>
      {lost}
      <Notices session={session} events={events} />
      <Figures session={session} />
      <Tabs defaultValue="stack" keepMounted={false}>
        <Tabs.List mb="sm">
          <Tabs.Tab value="stack">Stack</Tabs.Tab>
          {settingsOf(session).policy !== "uniform" && <Tabs.Tab value="audit">Audit</Tabs.Tab>}
          <Tabs.Tab value="log">Log</Tabs.Tab>
          <Tabs.Tab value="export">Export</Tabs.Tab>
        </Tabs.List>
        <Tabs.Panel value="stack">
          <StackView update={{ ...update, session }} />
        </Tabs.Panel>
        <Tabs.Panel value="audit">
          <Audit session={session} />
        </Tabs.Panel>
        <Tabs.Panel value="log">
          <Log events={events} />
        </Tabs.Panel>
        <Tabs.Panel value="export">
          <Exports session={session} />
        </Tabs.Panel>
      </Tabs>
    </Stack>
  );
}

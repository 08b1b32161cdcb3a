import { Container, Divider } from "@mantine/core";
import { useHash } from "@mantine/hooks";
import { Route, Router, Switch } from "wouter";
import { useHashLocation } from "wouter/use-hash-location";

import { Header } from "./access/Header";
import { KeysPage } from "./access/KeysPage";
import { Needs } from "./access/Only";
import { RecordPage } from "./access/Record";
import { LINK, SignIn } from "./access/SignIn";
import { useToken } from "./api/token";
import { MriPage } from "./mri/MriPage";
import { NewScan } from "./mri/NewScan";
import { OutageNotice, useIsWaiting } from "./parts/Outage";
import { Empty } from "./parts/states";
import { NewSample } from "./samples/NewSample";
import { SampleList } from "./samples/SampleList";
import { SamplePage } from "./samples/SamplePage";
import { SessionList } from "./sessions/SessionList";
import { SessionPage } from "./sessions/SessionPage";
import { StartPage } from "./start/StartPage";

export function App() {
  const token = useToken();
  const code = LINK.exec(useHash({ getInitialValueInEffect: false })[0])?.[1];
  if (code || !token) return <SignIn code={code} />;
  return (
    <Router key={token} hook={useHashLocation}>
      <Header />
      <Divider />
      <Container component="main" size={1600} py="md">
        <Waiting />
        <Switch>
          <Route path="/" component={SessionList} />
          <Route path="/sessions/:id">{({ id }) => <SessionPage key={id} id={safe(id)} />}</Route>
          <Route path="/start/:scorer?/:sample?">
            {(given) => (
              <Needs role="operator">
                <StartPage key={given.scorer} {...given} />
              </Needs>
            )}
          </Route>
          <Route path="/samples" component={SampleList} />
          <Route path="/samples/new">
            <Needs role="operator">
              <NewSample />
            </Needs>
          </Route>
          <Route path="/samples/:id">{({ id }) => <SamplePage key={id} id={safe(id)} />}</Route>
          <Route path="/mri" component={MriPage} />
          <Route path="/mri/start">
            <Needs role="operator">
              <NewScan />
            </Needs>
          </Route>
          <Route path="/record" component={RecordPage} />
          <Route path="/keys">
            <Needs role="admin">
              <KeysPage />
            </Needs>
          </Route>
          <Route>
            <Empty title="There is no such page">Choose one above.</Empty>
          </Route>
        </Switch>
      </Container>
    </Router>
  );
}

const Waiting = () => useIsWaiting() && <OutageNotice />;

/** Another site can write a link to this page, so an id must not be able to steer a request. */
const safe = (id: string) => id.replace(/[^\w-]/g, "_");

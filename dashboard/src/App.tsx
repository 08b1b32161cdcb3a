import {
  Anchor,
  Button,
  Container,
  Divider,
  Group,
  Menu,
  Modal,
  Text,
  TextInput,
} from "@mantine/core";
import { useHash } from "@mantine/hooks";
import { useMutation } from "@tanstack/react-query";
import { Link, Route, Router, Switch, useLocation } from "wouter";
import { useHashLocation } from "wouter/use-hash-location";

import { api, dataOf } from "./api/client";
import { setToken, useSignedIn } from "./api/token";
import { Empty } from "./parts/states";
import { NewSample } from "./samples/NewSample";
import { SampleList } from "./samples/SampleList";
import { SamplePage } from "./samples/SamplePage";
import { SessionList } from "./sessions/SessionList";
import { SessionPage } from "./sessions/SessionPage";
import { LINK, SignIn } from "./SignIn";
import { StartPage } from "./start/StartPage";

export function App() {
  const isSignedIn = useSignedIn();
  const code = LINK.exec(useHash({ getInitialValueInEffect: false })[0])?.[1];
  if (code || !isSignedIn) return <SignIn code={code} />;
  return (
    <Router hook={useHashLocation}>
      <Header />
      <Divider />
      <Container component="main" size={1600} py="md">
        <Switch>
          <Route path="/" component={SessionList} />
          <Route path="/sessions/:id">{({ id }) => <SessionPage key={id} id={safe(id)} />}</Route>
          <Route path="/start/:scorer?/:sample?">
            {(given) => <StartPage key={given.scorer} {...given} />}
          </Route>
          <Route path="/samples" component={SampleList} />
          <Route path="/samples/new" component={NewSample} />
          <Route path="/samples/:id">{({ id }) => <SamplePage key={id} id={safe(id)} />}</Route>
          <Route>
            <Empty title="There is no such page">Choose Sessions or Samples above.</Empty>
          </Route>
        </Switch>
      </Container>
    </Router>
  );
}

/** Another site can write a link to this page, so an id must not be able to steer a request. */
const safe = (id: string) => id.replace(/[^\w-]/g, "_");

function Header() {
  const [path] = useLocation();
  const link = useMutation({ mutationFn: () => dataOf(api.POST("/v1/sign-in-links")) });
  const place = path.startsWith("/samples") ? "/samples" : "/";
  return (
    <Container component="header" size={1600} py="xs">
      <Group gap={4} wrap="nowrap">
        <Anchor component={Link} href="/" fw={700} size="lg" mr="xs" visibleFrom="xs">
          dwellwise
        </Anchor>
        <Group component="nav" gap={4} flex={1} wrap="nowrap">
          {[
            ["/", "Sessions"],
            ["/samples", "Samples"],
          ].map(([href, label]) => (
            <Button
              key={href}
              component={Link}
              href={href}
              size="compact-md"
              fz="sm"
              variant={href === place ? "light" : "subtle"}
              aria-current={href === place && "page"}
            >
              {label}
            </Button>
          ))}
        </Group>
        <Menu position="bottom-end">
          <Menu.Target>
            <Button variant="subtle" size="compact-md" fz="sm">
              More
            </Button>
          </Menu.Target>
          <Menu.Dropdown>
            <Menu.Item onClick={() => link.mutate()}>Sign in another device</Menu.Item>
            <Menu.Item component="a" href="/docs" target="_blank">
              API reference
            </Menu.Item>
            <Menu.Item onClick={() => setToken(null)}>Sign out</Menu.Item>
          </Menu.Dropdown>
        </Menu>
      </Group>
      <Modal
        opened={link.isSuccess}
        onClose={link.reset}
        title="Sign in another device"
        closeButtonProps={{ "aria-label": "Close" }}
      >
        <TextInput
          label="Open this link there"
          readOnly
          data-autofocus
          value={location.origin + link.data?.link}
          onFocus={(event) => event.target.select()}
        />
        <Text size="sm" c="dimmed" mt="xs">
          Whoever has it gets full control. It lasts for a day, or for ten minutes once it is used.
          The device must be able to reach this address: see --host in dwellwise serve --help.
        </Text>
      </Modal>
    </Container>
  );
}

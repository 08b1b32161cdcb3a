import { Anchor, Button, Container, Group, Menu, Text } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { Link, useLocation } from "wouter";

import { api, dataOf, warn } from "../api/client";
import { useMe } from "../api/me";
import { bearing, getToken, setToken } from "../api/token";
import { Secret } from "./Secret";

const PLACES = { "/": "Sessions", "/samples": "Samples", "/mri": "MRI" };

export function Header() {
  const [path] = useLocation();
  const me = useMe().data;
  const link = useMutation({ mutationFn: () => dataOf(api.POST("/v1/sign-in-links")) });
  const place = `/${path.split("/")[1].replace(/^(sessions|start)$/, "")}`;
  const who = me && `${me.name} · ${me.role} in ${me.group}`;
  return (
    <Container component="header" size={1600} py="xs">
      <Group gap={4} wrap="nowrap">
        <Anchor component={Link} href="/" fw={700} size="lg" mr="xs" flex="none" visibleFrom="xs">
          dwellwise
        </Anchor>
        <Group component="nav" gap={4} flex="1 0 auto" wrap="nowrap">
          {Object.entries(PLACES).map(([href, label]) => (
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
        <Text size="sm" c="dimmed" truncate visibleFrom="sm">
          {who}
        </Text>
        <Menu position="bottom-end" width={240}>
          <Menu.Target>
            <Button variant="subtle" size="compact-md" fz="sm" flex="none">
              More
            </Button>
          </Menu.Target>
          <Menu.Dropdown>
            <Menu.Label hiddenFrom="sm">{who}</Menu.Label>
            <Menu.Item component={Link} href="/record">
              Record of actions
            </Menu.Item>
            {me?.role === "admin" && (
              <Menu.Item component={Link} href="/keys">
                Keys
              </Menu.Item>
            )}
            <Menu.Item onClick={() => link.mutate()}>Sign in another device</Menu.Item>
            <Menu.Item component="a" href="/docs" target="_blank">
              API reference
            </Menu.Item>
            <Menu.Item onClick={signOut}>Sign out</Menu.Item>
          </Menu.Dropdown>
        </Menu>
      </Group>
      {link.data && (
        <Secret
          title="Sign in another device"
          label="Open this link there"
          value={location.origin + link.data.link}
          onClose={link.reset}
        >
          Whoever has it can act as you. It lasts for a day, or for ten minutes once it is used. The
          device must be able to reach this address: see --host in dwellwise serve --help.
        </Secret>
      )}
    </Container>
  );
}

/** The browser forgets first, so that an outage cannot leave a shared PC signed in. */
function signOut() {
  const headers = bearing(getToken());
  setToken(null);
  api
    .DELETE("/v1/sign-in", { headers, keepalive: true })
    .catch((error) => warn("This browser has signed out, but the server was not told", error));
}

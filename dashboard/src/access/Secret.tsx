import { Button, CopyButton, Group, Modal, Stack, TextInput } from "@mantine/core";
import type { ReactNode } from "react";

import { Hint } from "../parts/states";

interface Props {
  title: string;
  label: string;
  value: string;
  onClose: () => void;
  children: ReactNode;
}

/** Shows a key or a link that cannot be read again, so a stray click does not close it. */
export function Secret({ title, label, value, onClose, children }: Props) {
  return (
    <Modal
      opened
      size="lg"
      title={title}
      onClose={onClose}
      closeOnClickOutside={false}
      closeButtonProps={{ "aria-label": "Close" }}
    >
      <Stack gap="xs">
        <Group gap="xs" align="end">
          <TextInput
            flex={1}
            label={label}
            readOnly
            data-autofocus
            value={value}
            onFocus={(event) => event.target.select()}
          />
          {/* Browsers give a page on plain HTTP no clipboard. */}
          {isSecureContext && (
            <CopyButton value={value}>
              {({ copied, copy }) => <Button onClick={copy}>{copied ? "Copied" : "Copy"}</Button>}
            </CopyButton>
          )}
        </Group>
        <Hint>{children}</Hint>
      </Stack>
    </Modal>
  );
}

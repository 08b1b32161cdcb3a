import { Button, Group, Modal, Text } from "@mantine/core";

export interface Question {
  title: string;
  text: string;
  verb: string;
  act: () => void;
}

/** Asks before something that cannot be undone. */
export function Confirm({ question, onClose }: { question?: Question; onClose: () => void }) {
  if (!question) return null;
  return (
    <Modal opened onClose={onClose} title={question.title} withCloseButton={false}>
      <Text>{question.text}</Text>
      <Group justify="end" mt="md">
        <Button variant="default" data-autofocus onClick={onClose}>
          Go back
        </Button>
        <Button
          color="red"
          onClick={() => {
            question.act();
            onClose();
          }}
        >
          {question.verb}
        </Button>
      </Group>
    </Modal>
  );
}

import { Button, Group } from "@mantine/core";
import { useEffect, useState } from "react";

import type { Wire } from "../api/client";
import { count, figure } from "../parts/format";
import { Hint } from "../parts/states";
import { Stepper } from "../parts/Stepper";
import { dwellOf, type Session } from "./session";

interface Props {
  session: Session;
  questions: Wire["Outline"][];
  /** How many of them are in the picture. */
  shown: number;
  isOn: boolean;
  /** Takes the id of the last question to show, or nothing for all of them. */
  onChange: (until?: number) => void;
}

const STEP_MS = 600;

export function Replay({ session, questions, shown, isOn, onChange }: Props) {
  const [isPlaying, setPlaying] = useState(false);
  const show = (number: number) =>
    onChange(number < questions.length ? questions[number - 1].id : undefined);
  useEffect(() => {
    if (!isPlaying) return;
    if (!isOn) return setPlaying(false);
    const timer = setTimeout(() => show(shown + 1), STEP_MS);
    return () => clearTimeout(timer);
  }, [isPlaying, isOn, shown]);

  const last = questions[shown - 1];
  if (!last) return <Hint>This slice has no answers yet.</Hint>;
  return (
    <>
      <Group>
        <Stepper noun="Question" first={1} value={shown} last={questions.length} onChange={show} />
      </Group>
      <Hint>
        {dwellOf(session, last.scans)} ({count(last.scans, "scan")}) on{" "}
        {count(last.lit_pixels, "pixel")}, in rows {last.top}–{last.bottom - 1} and columns {last.a}
        –{last.b - 1}.{last.score != null && ` It read ${figure(last.score)}.`}
      </Hint>
      <Button
        variant="default"
        size="xs"
        disabled={questions.length < 2}
        onClick={() => {
          if (!isOn) show(1);
          setPlaying(!isPlaying);
        }}
      >
        {isPlaying ? "Stop" : "Play this slice"}
      </Button>
    </>
  );
}

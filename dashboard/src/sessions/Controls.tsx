import { Button } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { useLocation } from "wouter";

import { api, byId, dataOf, tell } from "../api/client";
import { Confirm, type Question } from "../parts/Confirm";
import { hasEnded, type Session, settingsOf } from "./session";

type Command = "pause" | "resume" | "cancel" | "finish" | "confirm-cut";

export function Controls({
  session,
  onReply,
}: {
  session: Session;
  onReply: (reply: Session) => void;
}) {
  const [, navigate] = useLocation();
  const [question, ask] = useState<Question>();
  const id = byId(session.id);
  const command = useMutation({
    mutationFn: (name: Command) => dataOf(api.POST(`/v1/sessions/{id}/${name}`, id)),
    onSuccess(reply, name) {
      if (name === "finish") tell("The session ends after this slice.");
      else onReply(reply);
    },
  });
  const erase = useMutation({
    mutationFn: () => api.DELETE("/v1/sessions/{id}", id),
    onSuccess: () => navigate("/"),
  });
  const label = useMutation({
    mutationFn: () => dataOf(api.POST("/v1/sessions/{id}/specimen", id)),
    onSuccess: (sample) => navigate(`/samples/${sample.id}`),
  });
  const confirmed = (verb: string, title: string, text: string, act: () => void) => (
    <Button variant="default" onClick={() => ask({ verb, title, text, act })}>
      {verb}
    </Button>
  );
  const isImage = session.kind === "image";
  const next = session.state === "running" ? "pause" : "resume";

  return (
    <>
      {hasEnded(session) ? (
        <>
          {settingsOf(session).policy === "uniform" && session.slices_done > 0 && (
            <Button loading={label.isPending} onClick={() => label.mutate()}>
              Label these slices
            </Button>
          )}
          {confirmed(
            "Delete session",
            "Delete this session?",
            "What it acquired is erased from the server for good. Download that first if you need it.",
            () => erase.mutate(),
          )}
        </>
      ) : (
        <>
          {session.cut === "doubtful" ? (
            confirmed(
              "Confirm cut",
              "Is the cut complete?",
              "Check at the microscope that exactly one slice is off. The session then resumes.",
              () => command.mutate("confirm-cut"),
            )
          ) : (
            <Button onClick={() => command.mutate(next)}>
              {next === "pause" ? "Pause" : "Resume"}
            </Button>
          )}
          {isImage &&
            confirmed(
              "Finish early",
              "End after this slice?",
              "The slice under the beam is completed, and no other is cut.",
              () => command.mutate("finish"),
            )}
          {confirmed(
            "Cancel session",
            "Cancel this session?",
            `It cannot be resumed${isImage ? ", and the slice under the beam stays incomplete" : ""}. What it acquired is kept.`,
            () => command.mutate("cancel"),
          )}
        </>
      )}
      <Confirm question={question} onClose={() => ask(undefined)} />
    </>
  );
}

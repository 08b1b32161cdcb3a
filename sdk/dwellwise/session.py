"""A handle on one image session."""

import time
from collections.abc import Callable, Iterator

import numpy as np

from dwellwise.connection import Connection
from dwellwise.wire.sessions import Batch, Event, Question, QuestionRecord, SessionInfo


class Session:
    def __init__(self, connection: Connection, id: str) -> None:
        self.connection = connection
        self.id = id
        self.path = f"/sessions/{id}"

    def info(self) -> SessionInfo:
        return SessionInfo.model_validate(self.connection.get(self.path))

    def wait(self, on_progress: Callable[[SessionInfo], object] = lambda _: None) -> SessionInfo:
        """Return once the session has ended or paused."""
        while True:
            info = self.info()
            on_progress(info)
            if info.state != "running":
                return info
            time.sleep(0.1)

    def pause(self) -> None:
        self.connection.post(f"{self.path}/pause")

    def resume(self) -> None:
        self.connection.post(f"{self.path}/resume")

    def cancel(self) -> None:
        self.connection.post(f"{self.path}/cancel")

    def delete(self) -> None:
        self.connection.request("DELETE", self.path)

    def questions(self, wait: float = 10) -> Batch:
        """The open questions, after waiting up to `wait` seconds for there to be any."""
        return Batch.model_validate(self.connection.get(f"{self.path}/questions", wait=wait))

    def answer(self, question: Question, pixels: np.ndarray) -> None:
        self.connection.put_array(f"{self.path}/questions/{question.id}/answer", pixels)

    def answer_all(self, scan: Callable[[Question], np.ndarray]) -> Batch:
        """Play the microscope until the session ends or pauses, and return that last word."""
        while (batch := self.questions()).state == "running":
            for question in batch.questions:
                self.answer(question, scan(question))
        return batch

    def history(self, slice: int | None = None) -> Iterator[QuestionRecord]:
        after = 0
        while page := self.connection.get(f"{self.path}/history", slice=slice, after=after):
            yield from map(QuestionRecord.model_validate, page)
            after = page[-1]["id"]

    def events(self) -> Iterator[Event]:
        after = 0
        while page := self.connection.get(f"{self.path}/events", after=after):
            yield from map(Event.model_validate, page)
            after = page[-1]["id"]

    def stored_answer(self, question_id: int) -> np.ndarray:
        return self.connection.get_array(f"{self.path}/questions/{question_id}/answer")

    def image(self, slice: int, **window: int) -> np.ndarray:
        """The scan-weighted mean. `top`, `bottom`, `a` and `b` choose a part of the frame."""
        return self.connection.get_array(f"{self.path}/slices/{slice}/image", **window)

    def scans(self, slice: int, **window: int) -> np.ndarray:
        return self.connection.get_array(f"{self.path}/slices/{slice}/scans", **window)

    def posterior(self, slice: int, **window: int) -> np.ndarray:
        """Each pixel's probability of being a target; NaN where the policy keeps none."""
        return self.connection.get_array(f"{self.path}/slices/{slice}/posterior", **window)

    def planned_scans(self, slice: int, **window: int) -> np.ndarray:
        """The dose that the policy chose, before a trial or a full slice raised it."""
        return self.connection.get_array(f"{self.path}/slices/{slice}/planned", **window)

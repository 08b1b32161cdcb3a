"""A handle on one image session."""

import time
from collections.abc import Callable, Iterator

import numpy as np

from dwellwise import npy
from dwellwise.connection import Connection
from dwellwise.wire.sessions import (
    Batch,
    Claim,
    CutReport,
    Event,
    Failure,
    Question,
    QuestionRecord,
    SessionInfo,
)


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

    def extend(self, slices: int) -> None:
        """Raise the total number of slices."""
        self.connection.post(f"{self.path}/extend", {"slices": slices})

    def finish(self) -> None:
        """Complete the slice under the beam, and cut no other."""
        self.connection.post(f"{self.path}/finish")

    def confirm_cut(self) -> None:
        """Vouch that a doubtful cut is now complete, and resume."""
        self.connection.post(f"{self.path}/confirm-cut")

    def accept(self, question_id: int) -> None:
        """Use a frame that the checks rejected after all, and resume."""
        self.connection.post(f"{self.path}/questions/{question_id}/accept")

    def set_damage_limit(self, scans: int) -> None:
        self.connection.put(f"{self.path}/damage-limit", {"scans": scans})

    def delete(self) -> None:
        self.connection.request("DELETE", self.path)

    def questions(self, wait: float = 10) -> Batch:
        """The open questions, after waiting up to `wait` seconds for there to be any."""
        return Batch.model_validate(self.connection.get(f"{self.path}/questions", wait=wait))

    def answer(self, question: Question, pixels: np.ndarray) -> None:
        self.send_answer(question.id, npy.dumps(pixels))

    def send_answer(self, question_id: int, body: bytes) -> None:
        """As `answer`, with the pixels already encoded as .npy."""
        self.connection.put_npy(f"{self.path}/questions/{question_id}/answer", body)

    def claim(self, question_id: int, claim: Claim) -> None:
        """Fire only once this has returned."""
        self.connection.put(f"{self.path}/questions/{question_id}/claim", claim.model_dump())

    def report_failure(self, question_id: int, failure: Failure) -> None:
        self.connection.put(f"{self.path}/questions/{question_id}/failure", failure.model_dump())

    def report_cut(self, slice: int, report: CutReport) -> None:
        """`slice` is the one that the cut lays bare."""
        self.connection.put(f"{self.path}/cuts/{slice}", report.model_dump())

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

    def dose(self, slice: int, **window: int) -> np.ndarray:
        """Every scan fired at each pixel, lost exposures included."""
        return self.connection.get_array(f"{self.path}/slices/{slice}/dose", **window)

    def posterior(self, slice: int, **window: int) -> np.ndarray:
        """Each pixel's probability of being a target; NaN where the policy keeps none."""
        return self.connection.get_array(f"{self.path}/slices/{slice}/posterior", **window)

    def planned_scans(self, slice: int, **window: int) -> np.ndarray:
        """The dose that the policy chose, before a trial or a full slice raised it."""
        return self.connection.get_array(f"{self.path}/slices/{slice}/planned", **window)

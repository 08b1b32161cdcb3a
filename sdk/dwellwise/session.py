"""A handle on one image session."""

import base64
import time
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
from pydantic_core import to_jsonable_python

from dwellwise import npy
from dwellwise.connection import Connection
from dwellwise.jobs import wait_for
from dwellwise.specimen import Specimen, paint_bytes
from dwellwise.wire.clean import CleanInfo
from dwellwise.wire.scorers import JobInfo
from dwellwise.wire.sessions import (
    Batch,
    Change,
    Claim,
    CutReport,
    Event,
    Failure,
    Question,
    QuestionRecord,
    SessionInfo,
    Timing,
)
from dwellwise.wire.targeted import Region
from dwellwise.wire.workflow import AuditPage, AuditTile, IntervalCurves, Verdict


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

    def hand_over(self) -> None:
        """Let another claimant drive a paused session on an `external` instrument."""
        self.connection.post(f"{self.path}/hand-over")

    def accept(self, question_id: int) -> None:
        """Use a frame that the checks rejected after all, and resume."""
        self.connection.post(f"{self.path}/questions/{question_id}/accept")

    def set_damage_limit(self, scans: int) -> None:
        self.connection.put(f"{self.path}/damage-limit", {"scans": scans})

    def change(
        self, scorer: str | None = None, always: Sequence[Region | Mapping[str, int]] | None = None
    ) -> Change:
        """Use another scorer, or other regions for the full dose, from the next slice on."""
        body = to_jsonable_python({"scorer": scorer, "always": always})
        return Change.model_validate(self.connection.post(f"{self.path}/changes", body))

    def make_specimen(
        self, name: str | None = None, slices: Sequence[int] | None = None
    ) -> Specimen:
        """Copy finished full-dose slices, by default all, into a specimen that can be labelled."""
        body = {"name": name, "slices": None if slices is None else [int(each) for each in slices]}
        return Specimen(self.connection, self.connection.post(f"{self.path}/specimen", body)["id"])

    def audit(self, start: int = 0) -> Iterator[AuditTile]:
        """The skipped patches that got the full dose by lot, on finished slices from `start` on."""
        first: int | None = start
        while first is not None:
            page = AuditPage.model_validate(self.connection.get(f"{self.path}/audit", start=first))
            yield from page.tiles
            first = page.next_slice

    def mark(
        self, slice: int, number: int, verdict: Verdict, paint: np.ndarray | None = None
    ) -> AuditTile:
        """Make an audit tile a training label. A miss may have `paint`, in the tile's shape."""
        body = {
            "verdict": verdict,
            "paint": None if paint is None else base64.b64encode(paint_bytes(paint)).decode(),
        }
        reply = self.connection.request("PUT", f"{self.path}/audit/{slice}/{number}", json=body)
        return AuditTile.model_validate(reply.json())

    def unmark(self, slice: int, number: int) -> None:
        self.connection.request("DELETE", f"{self.path}/audit/{slice}/{number}")

    def interval_curves(self, slice: int, **options: int) -> IntervalCurves:
        """An `interval` session's triangle and curves. Takes `tile`, `strip` and `until`."""
        reply = self.connection.get(f"{self.path}/interval/{slice}", **options)
        return IntervalCurves.model_validate(reply)

    def delete(self) -> None:
        self.connection.request("DELETE", self.path)

    def questions(
        self, wait: float = 10, after: int | None = None, until_cut: bool = False
    ) -> Batch:
        """The open questions, after waiting up to `wait` seconds for there to be any.

        With `after`, only those with a higher id count. A due cut ends a wait `until_cut`.
        """
        query = {"wait": wait, "after": after, "until_cut": until_cut or None}
        return Batch.model_validate(self.connection.get(f"{self.path}/questions", **query))

    def answer(
        self, question: Question, pixels: np.ndarray, wait: float | None = None
    ) -> Batch | None:
        """With `wait`, the reply is what `questions(wait)` would give next, a request sooner."""
        is_whole = question.mask is None or np.shape(pixels) != question.shape
        body = npy.dumps(pixels if is_whole else np.asarray(pixels)[question.lit()])
        return self.send_answer(question.id, body, wait=wait)

    def send_answer(
        self, question_id: int, body: bytes, timing: Timing | None = None, wait: float | None = None
    ) -> Batch | None:
        """As `answer`, with the pixels already encoded as .npy."""
        path = f"{self.path}/questions/{question_id}/answer"
        reply = self.connection.put_npy(path, body, wait=wait, **dict(timing or {}))
        return Batch.model_validate_json(reply.content) if reply.content else None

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
        batch = self.questions()
        while batch.state == "running":
            news = None
            for question in batch.questions:
                is_last = question is batch.questions[-1]
                news = self.answer(question, scan(question), 10 if is_last else None)
            batch = news or self.questions()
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
        """The scan-weighted mean. `top`, `bottom`, `a` and `b` choose a part of the frame.

        Here and for `scans` and `dose`, `until` counts only the questions up to that id.
        """
        return self.connection.get_array(f"{self.path}/slices/{slice}/image", **window)

    def scans(self, slice: int, **window: int) -> np.ndarray:
        return self.connection.get_array(f"{self.path}/slices/{slice}/scans", **window)

    def dose(self, slice: int, **window: int) -> np.ndarray:
        """Every scan fired at each pixel, lost exposures included."""
        return self.connection.get_array(f"{self.path}/slices/{slice}/dose", **window)

    def posterior(self, slice: int, **window: int) -> np.ndarray:
        """Each pixel's probability of being a target; NaN where the policy keeps none."""
        return self.connection.get_array(f"{self.path}/slices/{slice}/posterior", **window)

    def doubt(self, slice: int, **window: int) -> np.ndarray:
        """A `dwellwise.wire.targeted.Doubt` for each pixel: where the scorer was not trusted."""
        return self.connection.get_array(f"{self.path}/slices/{slice}/doubt", **window)

    def planned_scans(self, slice: int, **window: int) -> np.ndarray:
        """The dose that the policy chose, before a trial or a full slice raised it."""
        return self.connection.get_array(f"{self.path}/slices/{slice}/planned", **window)

    def reconstruct(
        self,
        slices: Sequence[int] | None = None,
        on_progress: Callable[[float], object] = lambda _: None,
    ) -> CleanInfo:
        """Make the clean view of finished slices, by default all, and wait for it."""
        body = {"slices": None if slices is None else [int(each) for each in slices]}
        job = JobInfo.model_validate(self.connection.post(f"{self.path}/clean", body))
        wait_for(self.connection, job, on_progress)
        return self.clean_info()

    def clean_info(self) -> CleanInfo:
        return CleanInfo.model_validate(self.connection.get(f"{self.path}/clean"))

    def discard_clean(self) -> None:
        """Free the clean view's space. No measured pixel goes with it."""
        self.connection.request("DELETE", f"{self.path}/clean")

    def clean(self, slice: int, **window: int) -> np.ndarray:
        """The posterior mean that `reconstruct` made. It is no measurement."""
        return self.connection.get_array(f"{self.path}/slices/{slice}/clean", **window)

    def clean_sd(self, slice: int, **window: int) -> np.ndarray:
        """The posterior standard deviation of `clean`."""
        return self.connection.get_array(f"{self.path}/slices/{slice}/clean_sd", **window)

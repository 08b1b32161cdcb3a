"""Works an instrument through a session's questions, for the bridge and for the server itself.

The server records each scan and cut before it starts, and the outbox keeps its result. One that is
on record but has no result was interrupted: it is reported, and never simply done again.

An answer travels while the next question is scanned. It is in the outbox before that one is
claimed, so a crash still costs one exposure at most.
"""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, Protocol

from dwellwise import npy
from dwellwise.connection import DwellwiseError
from dwellwise.hardware import Hardware, UnsafeError
from dwellwise.instrument import InstrumentError, Scan
from dwellwise.outbox import Outbox, Outcome
from dwellwise.wire.base import Reply
from dwellwise.wire.sessions import Batch, Claim, CutReport, Failure, Question, Timing

FINAL_REFUSALS = (404, 409, 413, 422)
LONGEST_REASON = 1000
# These leave the pixels alone.
FREE_TO_CHANGE = ("confirms", "command_overhead_ms", "line_overhead_us")

log = logging.getLogger(__name__)


class DriverSettings(Reply):
    """What a driver reads of a session's settings. A newer server may store more."""

    instrument: dict[str, Any]
    cut_time_s: float
    grace_s: float


class Link(Protocol):
    """The server's side of one session. A refusal is a `DwellwiseError` with an HTTP status."""

    def questions(
        self, wait: float, after: int | None = None, until_cut: bool = False
    ) -> Batch: ...

    def claim(self, question_id: int, claim: Claim) -> None: ...

    def send_answer(self, question_id: int, body: bytes, timing: Timing | None) -> object: ...

    def report_failure(self, question_id: int, failure: Failure) -> None: ...

    def report_cut(self, slice: int, report: CutReport) -> None: ...


class Driver:
    def __init__(
        self,
        hardware: Hardware,
        outbox: Outbox,
        link_to: Callable[[str], Link],
        stopping: Callable[[], bool],
    ) -> None:
        self._hardware, self._outbox, self._link_to = hardware, outbox, link_to
        self._stopping, self._me = stopping, outbox.claimant
        self._unfired: tuple[str, str, int] | None = None
        self._idle_since: float | None = None

    def step(self, id: str, settings: DriverSettings, wait_s: float) -> Batch:
        """Work through the open questions. After any error it is safe to call this again."""
        try:
            return self._step(id, settings, wait_s)
        except DwellwiseError:
            self._idle_since = None
            raise

    def deliver(self) -> None:
        """Send what waits in the outbox."""
        for outcome in list(self._outbox.waiting):
            self._send(outcome)

    def _step(self, id: str, settings: DriverSettings, wait_s: float) -> Batch:
        self.deliver()
        return self._act(id, settings, self._link_to(id).questions(wait_s, until_cut=True), wait_s)

    def _act(self, id: str, settings: DriverSettings, batch: Batch, wait_s: float) -> Batch:
        if batch.state != "running":
            self._hardware.make_safe()
            self._idle_since = None
        self._follow(batch)
        if obstacle := self._obstacle(settings):
            if batch.questions:
                self._fail(id, batch.questions[0], obstacle, pause=True)
            elif batch.is_cut_due:  # the next question is on its way
                self._link_to(id).questions(wait_s)
        elif batch.is_cut_due and batch.surface is not None:
            self._cut(id, settings, batch.surface + 1, batch)
        elif batch.questions:
            try:
                last = self._scan_all(id, settings, batch, wait_s)
            finally:
                self.deliver()
            if last.is_cut_due and not self._stopping():
                return self._act(id, settings, last, wait_s)
        return batch

    def _scan_all(self, id: str, settings: DriverSettings, batch: Batch, wait_s: float) -> Batch:
        """The batch's questions, and later ones of its slice. Returns the server's last word."""
        queue, last_id = deque(batch.questions), max(each.id for each in batch.questions)
        last = batch
        unsent: Outcome | None = None
        sending: Future[None] | None = None
        with ThreadPoolExecutor(3, "courier") as courier:
            while queue and not self._stopping():
                question = queue.popleft()
                scan = courier.submit(Scan.of, question, self._hardware.capabilities)
                if not self._claim(id, question):
                    break
                if unsent:  # only now, as the beam waits for the claim and not for this
                    sending = courier.submit(self._send, unsent)
                asking = None
                if not queue:
                    asking = courier.submit(self._link_to(id).questions, wait_s, last_id, True)
                if (unsent := self._scan(id, settings, question, scan.result())) is None:
                    break
                self._outbox.put(unsent)
                if sending:
                    sending.result()
                if asking:
                    sending, unsent = courier.submit(self._send, unsent), None
                    last = asking.result()
                    queue += (each for each in last.questions if each.slice == batch.surface)
                    last_id = max([last_id, *(each.id for each in queue)])
            if sending:
                sending.result()
        return last

    def _send(self, outcome: Outcome) -> None:
        link = self._link_to(outcome.session)
        try:
            if outcome.answer is None:
                link.report_cut(outcome.number, CutReport(claimant=self._me, phase="done"))
            else:
                link.send_answer(outcome.number, outcome.answer, outcome.timing)
        except DwellwiseError as error:
            if error.status not in FINAL_REFUSALS:
                raise
            log.error("the server refuses a result for session %s: %s", outcome.session, error)
            self._outbox.set_aside(outcome)
        else:
            self._outbox.clear(outcome)

    def _follow(self, batch: Batch) -> None:
        """A server that was set back, as to a snapshot, would have slices scanned and cut again."""
        if batch.face is None:
            return
        if batch.face < self._outbox.face:
            raise DwellwiseError("the server has forgotten work that this instrument did", 409)
        is_settled = batch.state == "running" and batch.cut is None
        self._outbox.remember(batch.face, self._outbox.cut_in_doubt and not is_settled)

    def _obstacle(self, settings: DriverSettings) -> str | None:
        if self._hardware.hung:
            return "the instrument has still not returned from an earlier call"
        present = self._hardware.capabilities.declared().model_dump(mode="json")
        changes = [
            f"{name} is {value} instead of {stored}"
            for name, value in present.items()
            if name not in FREE_TO_CHANGE and (stored := settings.instrument.get(name)) != value
        ]
        return f"the instrument has changed: {', '.join(changes)}" if changes else None

    def _claim(self, id: str, question: Question) -> bool:
        if question.status == "claimed" and self._unfired != (id, "scan", question.id):
            may_have_swept = question.sweep and self._hardware.can_sweep
            act = "the sweep or the scan after it" if may_have_swept else "the scan"
            reason = f"{act} was interrupted, and its pixels are lost"
            self._fail(id, question, reason, pause=may_have_swept)
            return False
        with self._announcing(id, "scan", question.id):
            self._link_to(id).claim(question.id, Claim(claimant=self._me))
        return True

    def _scan(
        self, id: str, settings: DriverSettings, question: Question, scan: Scan
    ) -> Outcome | None:
        try:
            if question.sweep and self._hardware.can_sweep:
                self._hardware.sweep(settings.cut_time_s, settings.grace_s)
        except InstrumentError as error:  # the knife may be anywhere
            self._fail(id, question, str(error), pause=True)
            return None
        try:
            if question.refocus and self._hardware.can_focus:
                self._hardware.autofocus()
            began = time.perf_counter()
            pixels = self._hardware.scan(scan, settings.grace_s)
        except InstrumentError as error:
            self._fail(id, question, str(error), pause=isinstance(error, UnsafeError))
            return None
        waited_s, self._idle_since = began - (self._idle_since or began), time.perf_counter()
        timing = Timing(scan_s=self._idle_since - began, waited_s=waited_s)
        lit = pixels if scan.mask is None else pixels[scan.mask]
        return Outcome(id, question.id, npy.dumps(lit), timing)

    def _cut(self, id: str, settings: DriverSettings, slice: int, batch: Batch) -> None:
        link, trouble = self._link_to(id), "the instrument was interrupted"
        if batch.cut is None or self._unfired == (id, "cut", slice):
            with self._announcing(id, "cut", slice):
                link.report_cut(slice, CutReport(claimant=self._me, phase="begun"))
            face = (batch.face or 0) + (batch.cut is None)  # as the server has just counted it
            self._outbox.remember(face, cut_in_doubt=True)
            began = time.perf_counter()
            try:
                self._hardware.advance(slice, settings.cut_time_s, settings.grace_s)
            except InstrumentError as error:
                trouble = str(error)
            else:
                if self._idle_since:
                    self._idle_since += time.perf_counter() - began
                self._outbox.cut_in_doubt = False  # saved together with the outcome
                self._outbox.put(Outcome(id, slice, None))
                self.deliver()
                return
        link.report_cut(slice, CutReport(claimant=self._me, phase="failed", reason=_fit(trouble)))

    @contextmanager
    def _announcing(self, id: str, act: str, number: int) -> Iterator[None]:
        """If the reply gets lost, the act may be on record although we know it never started."""
        self._unfired = id, act, number
        yield
        self._unfired = None

    def _fail(self, id: str, question: Question, reason: str, pause: bool = False) -> None:
        pause |= self._hardware.make_safe() is not None
        failure = Failure(claimant=self._me, reason=_fit(reason), pause=pause)
        self._link_to(id).report_failure(question.id, failure)


def _fit(reason: str) -> str:
    """A vendor's message may be of any length, and may come from a C string."""
    return reason.encode(errors="replace").decode().replace("\0", "")[:LONGEST_REASON]

"""Drives the server's own simulator: the bridge's `Driver`, with calls in place of HTTP."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from dwellwise import DwellwiseError
from dwellwise.driver import Driver, DriverSettings
from dwellwise.hardware import Hardware
from dwellwise.outbox import Outbox
from dwellwise.wire.instruments import Simulated
from dwellwise.wire.sessions import Batch, Claim, CutReport, Failure, SessionSettings, Timing
from services.core.errors import RefusalError
from services.imaging.instrument.exchange import Exchange
from services.imaging.instrument.handshake import Fence, Handshake
from services.sessions.lifecycle import Sessions
from services.simulators.sem import Simulator
from services.simulators.tissue import StackTissue, SyntheticTissue, Tissue
from services.specimens.stacks import Specimens

CLAIMANT = "the server's simulator"


class Runners:
    def __init__(self, exchange: Exchange, sessions: Sessions, specimens: Specimens) -> None:
        self._exchange, self._sessions, self._specimens = exchange, sessions, specimens

    @contextmanager
    def open(
        self,
        id: str,
        settings: SessionSettings,
        wake_loop: Callable[[], None],
        stopping: Callable[[], bool],
        fence: Fence,
    ) -> Iterator[Callable[[], bool]]:
        """Gives a function that works through the open questions, and says if there were any."""
        declared = settings.instrument
        assert isinstance(declared, Simulated)
        tissue: Tissue = SyntheticTissue(declared.seed)
        if declared.specimen:
            tissue = StackTissue(self._specimens.images(declared.specimen))
        stated = DriverSettings.model_validate(settings.model_dump(mode="json"))
        link = _Link(self._exchange, Handshake(self._sessions, fence), id, wake_loop)
        if (batch := link.questions(0)).cut == "begun" and batch.surface is not None:
            # The last server died in mid-cut. With no knife, a begun cut is a complete one.
            link.report_cut(batch.surface + 1, CutReport(claimant=CLAIMANT, phase="done"))
        with Hardware(lambda: Simulator(declared, tissue)) as hardware:
            if declared.hazards and self._has_swept(id, link.questions(0).surface):
                hardware.sweep()
            driver = Driver(hardware, Outbox(CLAIMANT), lambda _: link, stopping)

            def step() -> bool:
                try:
                    batch = driver.step(id, stated, wait_s=0)
                    return bool(batch.questions) or batch.is_cut_due
                except DwellwiseError:  # a pause or an ending overtook the batch
                    return False

            yield step

    def _has_swept(self, id: str, slice: int | None) -> bool:
        """A simulator that opens in mid-slice must find the block as the last one left it."""
        questions = self._exchange.history(id, slice, 0, 2**31 - 1)
        return any(each.sweep and each.status != "open" for each in questions)


class _Link:
    def __init__(
        self, exchange: Exchange, handshake: Handshake, id: str, wake_loop: Callable[[], None]
    ) -> None:
        self._exchange, self._handshake = exchange, handshake
        self._id, self._wake_loop = id, wake_loop

    def questions(self, wait: float, after: int | None = None, until_cut: bool = False) -> Batch:
        return self._exchange.batch(self._id, after or 0)

    def claim(self, question_id: int, claim: Claim) -> None:
        with _as_over_http():
            self._handshake.claim(self._id, question_id, claim)

    def send_answer(self, question_id: int, body: bytes, timing: Timing | None) -> None:
        """The simulator takes no real time, so its timing is left out."""
        if self._exchange.answer(self._exchange.question(self._id, question_id), body):
            self._wake_loop()

    def report_failure(self, question_id: int, failure: Failure) -> None:
        with _as_over_http():
            self._handshake.report_failure(self._id, question_id, failure)

    def report_cut(self, slice: int, report: CutReport) -> None:
        with _as_over_http():
            self._handshake.report_cut(self._id, slice, report)


@contextmanager
def _as_over_http() -> Iterator[None]:
    try:
        yield
    except RefusalError as error:
        raise DwellwiseError(str(error), 409) from error

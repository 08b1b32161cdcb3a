"""Holds an adapter in a thread of its own, so that its caller outlives a call that hangs."""

import logging
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, Self, TypeVar

import numpy as np

from dwellwise.instrument import Focusing, Instrument, InstrumentError, Scan, Sweeping
from dwellwise.wire.sessions import GRACE_S, cut_deadline_s, deadline_s

Result = TypeVar("Result")

OPENING_S = 300
AUTOFOCUS_S = 120
IDLE_S = 2.0  # an unused beam is blanked after this long, whatever its caller is waiting for

log = logging.getLogger(__name__)


class UnsafeError(InstrumentError):
    """The beam may still be on, so this is no time for a retry."""


class HangError(UnsafeError):
    """A call outlasted its deadline. The beam is blanked as soon as the call returns."""


class Hardware:
    """Use it in a `with` block, which blanks the beam and closes the adapter on every way out.

    Whatever the adapter raises comes out as an `InstrumentError`, with the beam blanked.
    """

    def __init__(self, build: Callable[[], Instrument]) -> None:
        self._calls: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None]
        self._calls = queue.SimpleQueue()
        self._last: Future[Any] = Future()
        self._hung, self._due = False, 0.0
        self._lit = False
        # A daemon, unlike an executor's thread, lets the process end while the hardware hangs.
        threading.Thread(target=self._serve, name="instrument", daemon=True).start()
        try:
            self._adapter = self._await(self._submit(build), "opening the adapter", OPENING_S)
            asked = self._submit(lambda: self._adapter.capabilities)
            self.capabilities = self._await(asked, "reading its capabilities", OPENING_S)
        except BaseException:
            self._calls.put(None)
            raise
        self._lit = True  # whoever used the instrument before may have left it so
        self.can_focus = isinstance(self._adapter, Focusing)
        self.can_sweep = isinstance(self._adapter, Sweeping)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        hung, earlier = self.hung, self._last
        blanked = self._submit(self._blank)
        closed = self._submit(self._adapter.close)
        self._calls.put(None)
        if hung:
            log.error("the instrument does not respond, so its beam may still be on")
            return
        # After an interrupt, the scan or cut under way runs to its end first.
        busy_s = 0 if earlier.done() else max(self._due - time.monotonic(), 0)
        self._await(blanked, "blanking the beam", busy_s + GRACE_S)
        self._await(closed, "closing the adapter", GRACE_S)

    @property
    def hung(self) -> bool:
        """Whether a call that outlasted its deadline still holds the adapter's thread."""
        self._hung = self._hung and not self._last.done()
        return self._hung

    def scan(self, scan: Scan, grace_s: float = GRACE_S) -> np.ndarray:
        declared = self.capabilities
        scans = round(scan.dwell_ns * scan.frames / declared.scan_time_ns)

        def limit_s() -> float:
            work = declared.work(scan.shape, scans, scan.mask)
            return deadline_s(declared.seconds(*work), grace_s)

        # Copied, as a vendor's library may fill the same buffer again.
        pixels = self._fire(lambda: np.array(self._adapter.scan(scan)), "the scan", limit_s)
        if pixels.shape != scan.shape:
            raise InstrumentError(f"the frame has shape {pixels.shape} instead of {scan.shape}")
        if pixels.dtype.kind not in "iuf":
            raise InstrumentError(f"the frame has dtype {pixels.dtype} instead of a numeric one")
        lit = ... if scan.mask is None else scan.mask
        if pixels.dtype.kind == "f" and not np.isfinite(pixels[lit]).all():
            raise InstrumentError("the frame holds NaN or infinite values")
        return pixels

    def advance(self, slice: int, cut_time_s: float = 0, grace_s: float = GRACE_S) -> None:
        limit_s = cut_deadline_s(cut_time_s, grace_s)
        self._fire(lambda: self._adapter.advance(slice), "the cut", lambda: limit_s)

    def autofocus(self) -> None:
        assert isinstance(self._adapter, Focusing)
        self._fire(self._adapter.autofocus, "autofocus", lambda: AUTOFOCUS_S)

    def sweep(self, cut_time_s: float = 0, grace_s: float = GRACE_S) -> None:
        """It may take as long as a cut."""
        assert isinstance(self._adapter, Sweeping)
        self._fire(self._adapter.sweep, "the sweep", lambda: cut_deadline_s(cut_time_s, grace_s))

    def blank(self) -> None:
        """Costs nothing if the beam is known to be off."""
        if not self.hung:
            self._await(self._submit(self._blank), "blanking the beam", GRACE_S)

    def make_safe(self) -> str | None:
        """Blank the beam on the way to reporting other trouble. Says so if that fails too."""
        try:
            self.blank()
        except InstrumentError as error:
            log.error("%s", error)
            return f"{error}, so the beam may still be on"
        return None

    def _blank(self) -> None:
        if self._lit:
            self._adapter.blank()
            self._lit = False

    def _fire(self, call: Callable[[], Result], what: str, limit_s: Callable[[], float]) -> Result:
        """The limit is worked out once the call is under way."""

        def with_beam() -> Result:
            self._lit = True
            return call()

        if self.hung:
            raise HangError("the instrument has still not returned from an earlier call")
        try:
            return self._await(self._submit(with_beam), what, limit_s())
        except HangError:
            self._submit(self._blank)
            raise
        except InstrumentError as error:
            if danger := self.make_safe():
                raise UnsafeError(f"{error}; {danger}") from error
            raise

    def _submit(self, call: Callable[[], Result]) -> "Future[Result]":
        self._last = Future()
        self._calls.put((call, self._last))
        return self._last

    def _await(self, future: "Future[Result]", what: str, limit_s: float) -> Result:
        self._due = time.monotonic() + limit_s
        # In short waits, since Ctrl-C does not interrupt a lock on Windows.
        while not wait([future], min(max(self._due - time.monotonic(), 0), 0.5)).done:
            if time.monotonic() >= self._due:
                self._hung = True
                raise HangError(
                    f"{what} did not return within {limit_s:.3g} s, and the beam may still be on"
                )
        if (error := future.exception()) is None:
            return future.result()
        cause = str(error) if isinstance(error, InstrumentError) else repr(error)
        raise InstrumentError(f"{what} failed: {cause}") from error

    def _serve(self) -> None:
        while True:
            try:
                entry = self._calls.get(timeout=IDLE_S)
            except queue.Empty:
                try:
                    self._blank()
                except Exception:
                    log.exception("cannot blank the idle beam")
                continue
            if entry is None:
                return
            call, future = entry
            try:
                future.set_result(call())
            except BaseException as error:  # an adapter's sys.exit must not end this thread
                future.set_exception(error)

"""What an adapter implements. Every call comes from the one thread that built the adapter."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from dwellwise.wire.instruments import Capabilities
from dwellwise.wire.sessions import Question


@dataclass(frozen=True, eq=False)
class Scan:
    """One command: rows [top, bottom) and columns [a, b), within the declared limits."""

    top: int
    bottom: int
    a: int
    b: int
    dwell_ns: float
    frames: int
    """To be averaged, not summed."""
    mask: np.ndarray | None = None
    """The pixels of the rectangle to light; None for all of them."""
    question: Question | None = None
    """What a session asked, for logs and simulators. None outside a session."""

    @classmethod
    def of(cls, question: Question, capabilities: Capabilities) -> "Scan":
        mask = None if question.mask is None else question.lit()
        edges = question.top, question.bottom, question.a, question.b
        return cls(*edges, *capabilities.exposure(question.scans), mask, question)

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.b - self.a


@runtime_checkable
class Instrument(Protocol):
    """Calls block until the hardware is done, and raise if it failed."""

    @property
    def capabilities(self) -> Capabilities: ...

    def scan(self, scan: Scan) -> np.ndarray:
        """Unblank, set every scan parameter, and return the rectangle's mean in detector units."""

    def advance(self, slice: int) -> None:
        """Cut, so that this slice lies under the beam. Called at most once for each slice."""

    def blank(self) -> None:
        """Keep every beam off the specimen until the next call. Safe to repeat."""

    def close(self) -> None: ...


@runtime_checkable
class Focusing(Protocol):
    """An instrument that can also focus by itself."""

    def autofocus(self) -> None: ...


@runtime_checkable
class Sweeping(Protocol):
    """An instrument that can also clear debris off the face."""

    def sweep(self) -> None:
        """It must take no tissue off, and leave the same field under the beam."""


class InstrumentError(Exception):
    """The message is for the operator to read."""

"""The simulated SEM, as an adapter like any vendor's."""

from itertools import count
from typing import Any

import numpy as np

from dwellwise.instrument import Scan
from dwellwise.wire.instruments import Noise, Simulated
from dwellwise.wire.sessions import Question
from services.core.geometry import Rect
from services.numerics.noise import noisy_mean
from services.simulators.faults import Faults
from services.simulators.hazards import Block
from services.simulators.tissue import SyntheticTissue, Tissue

SURVEY = 1  # the question type that every policy opens a slice with


class Simulator:
    """A question names its slice and seeds its noise, so a crash changes no pixel."""

    def __init__(self, declared: Simulated, tissue: Tissue) -> None:
        self.capabilities, self._block = declared, Block(declared, tissue)
        self._faults = Faults(declared)
        self._surface, self._unasked = 0, count()

    def scan(self, scan: Scan) -> np.ndarray:
        declared, question = self.capabilities, scan.question
        if question is None:
            slice, seeds, drift = self._surface, [next(self._unasked), 1], (0, 0)
        else:
            slice, seeds, drift = question.slice, [_number(question)], self.drift(question)
        truth = self._faults.optics(question, self._window(slice, Rect.of(scan).moved(*drift)))
        scans = round(scan.dwell_ns * scan.frames / declared.scan_time_ns)
        rng = np.random.default_rng([declared.seed, slice, *seeds])
        pixels = noisy_mean(truth, scans, declared.noise or Noise(), rng)
        if scan.mask is not None:
            pixels *= scan.mask
        pixels = self._faults.readout(question, pixels)
        if declared.detector_range == (0, 255):
            return np.rint(pixels.clip(0, 255)).astype(np.uint8)
        return pixels.clip(*declared.detector_range) if declared.detector_range else pixels

    def advance(self, slice: int) -> None:
        self._faults.knife(slice)
        self._surface, self._block.is_swept = slice, False

    def sweep(self) -> None:
        self._block.is_swept = True

    def autofocus(self) -> None:
        self._faults.autofocus()

    def blank(self) -> None:
        """Simulated tissue takes no harm."""

    def close(self) -> None:
        """It holds nothing."""

    def drift(self, question: Question) -> tuple[int, int]:
        """The rows and columns by which the question's scan lands off its aim."""
        survey = self._jolt(question.slice, 0)
        rescan = self._jolt(question.slice, _number(question)) * (question.k != SURVEY)
        rows, columns = (survey + rescan).tolist()
        return rows, columns

    def _jolt(self, slice: int, number: int) -> np.ndarray:
        reach = self.capabilities.drift_px
        rng = np.random.default_rng([self.capabilities.seed, slice, number, 2])
        return rng.integers(-reach, reach, 2, endpoint=True)

    def _window(self, slice: int, rect: Rect) -> np.ndarray:
        """Beyond the frame, the tissue goes on as its edge."""
        rows = np.arange(rect.top, rect.bottom).clip(0, self.capabilities.height - 1)
        columns = np.arange(rect.a, rect.b).clip(0, self.capabilities.width - 1)
        inside = Rect(int(rows[0]), int(rows[-1]) + 1, int(columns[0]), int(columns[-1]) + 1)
        truth = self._block.window(slice, inside)
        return truth if inside == rect else truth[np.ix_(rows - inside.top, columns - inside.a)]


def open_simulator(**declared: Any) -> Simulator:
    """The `simulator` entry point: synthetic tissue, and the fields of `Simulated` as options."""
    instrument = Simulated.model_validate(declared)
    if instrument.specimen:
        raise ValueError("only the server's own simulator can scan an uploaded specimen")
    return Simulator(instrument, SyntheticTissue(instrument.seed))


def _number(question: Question) -> int:
    return question.number or question.id

"""What goes wrong on real microscopes, for the simulator to act out."""

import time

import numpy as np
from scipy import ndimage

from dwellwise.instrument import InstrumentError
from dwellwise.wire.instruments import Fault, Simulated
from dwellwise.wire.sessions import Question

BLUR_PX = 6.0  # a Gaussian's standard deviation
DIMMING = 0.98  # what is left of the signal after each slice


class Faults:
    def __init__(self, declared: Simulated) -> None:
        self._faults = declared.faults
        self._brightest = declared.detector_range[1] if declared.detector_range else 255.0
        self._last_frame = np.zeros((1, 1), np.float32)
        self._focused = False

    def optics(self, question: Question | None, truth: np.ndarray) -> np.ndarray:
        """The tissue as it reaches the detector."""
        focused, self._focused = self._focused, False
        for fault in self._faults:
            if question and fault.kind == "dim":
                truth = truth * DIMMING ** max(question.slice - fault.at, 0)
        for fault in self._striking(question):
            if fault.kind == "error":
                raise InstrumentError("the scan generator reports an error")
            if fault.kind == "hang":
                time.sleep(fault.hang_s)
            if fault.kind == "blur" or (fault.kind == "defocus" and not focused):
                truth = ndimage.gaussian_filter(truth.astype(np.float32), BLUR_PX)
        return truth

    def readout(self, question: Question | None, pixels: np.ndarray) -> np.ndarray:
        for fault in self._striking(question):
            if fault.kind == "partial":
                pixels[len(pixels) // 2 :] = 0
            elif fault.kind == "blank":
                pixels[:] = 0
            elif fault.kind == "saturated":
                pixels = np.minimum(pixels + self._brightest * 0.75, self._brightest)
            elif fault.kind == "copy":
                pixels = self._last_frame
        self._last_frame = pixels
        return pixels

    def knife(self, slice: int) -> None:
        if any(fault.kind == "cut" and fault.at == slice for fault in self._faults):
            raise InstrumentError("the knife stalled")

    def autofocus(self) -> None:
        self._focused = True

    def _striking(self, question: Question | None) -> list[Fault]:
        return [
            fault
            for fault in self._faults
            if question and fault.at == question.number and question.attempt < fault.times
        ]

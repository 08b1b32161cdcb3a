"""Plays the microscope against a server, and judges what was acquired.

The server sees noisy pixels only. The tissue, its labels and the count of the dose stay here, so
the figures hold whatever the server believes.
"""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dwellwise import Client, Session
from dwellwise.wire.instruments import Capabilities, Noise
from dwellwise.wire.sessions import Question, SessionRequest
from services.core.canvas import Canvas
from services.core.errors import ConflictError, InvalidError
from services.core.geometry import Rect
from services.core.progress import Progress
from services.numerics.noise import noisy_mean
from services.numerics.quality import Figures, Judge


@dataclass(frozen=True)
class Played:
    figures: Figures
    session: Session
    unscanned: float
    """The share of pixels that got no scan."""


@dataclass(frozen=True)
class Detector:
    noise: Noise = Noise()  # noqa: RUF009 (frozen)
    gain: float = 1.0
    offset: float = 0.0
    seed: int = 0


class _Microscope:
    """Holds one slice at a time, and hands each to the judge when it is cut."""

    def __init__(
        self,
        images: Sequence[np.ndarray],
        masks: Sequence[np.ndarray],
        detector: Detector,
        judge: Judge,
    ) -> None:
        self._images, self._masks, self._detector, self._judge = images, masks, detector, judge
        self._rng = np.random.default_rng(detector.seed)
        self.surface = self.questions = self.unscanned = 0
        self.busy_s = 0.0
        self._expose()

    def scan(self, question: Question) -> np.ndarray:
        start, detector, rect = time.perf_counter(), self._detector, Rect.of(question)
        if question.slice < self.surface:
            raise ConflictError(f"question {question.id} is about a slice that was cut away")
        while self.surface < question.slice:
            self.cut()
        pixels = noisy_mean(self._truth[rect.area], question.scans, detector.noise, self._rng)
        lit = question.lit() if question.mask else None
        self._canvas.add(rect, pixels, question.scans, lit)
        read_out = (detector.gain * pixels + detector.offset) * (True if lit is None else lit)
        self.questions += 1
        self.busy_s += time.perf_counter() - start
        return read_out

    def cut(self) -> None:
        canvas = self._canvas
        self._judge.add(self._truth, self._masks[self.surface] > 0, canvas.image(), canvas.scans)
        self.unscanned += int(np.count_nonzero(canvas.scans == 0))
        self.surface += 1
        if self.surface < len(self._images):
            self._expose()

    def _expose(self) -> None:
        self._truth = self._images[self.surface]
        self._canvas = Canvas(Rect.whole(self._truth.shape))


def play(
    client: Client,
    images: Sequence[np.ndarray],
    masks: Sequence[np.ndarray],
    instrument: Capabilities,
    settings: Mapping[str, Any],
    detector: Detector = Detector(),
    on_progress: Progress = lambda _: None,
) -> Played:
    """Acquire 8-bit `images`, whose targets are where `masks` are above 0.

    `settings` are fields of `SessionRequest`, other than `instrument` and `slices`.
    """
    if not any(np.any(mask) for mask in masks):
        raise InvalidError("the masks mark no targets, so there is no error to measure")
    external = instrument.declared().model_dump() | {"driver": "external"}
    request = {**settings, "instrument": external, "slices": len(images)}
    session = client.create_session(**request)
    judge = Judge(instrument, SessionRequest.model_validate(request).full_scans, detector.noise)
    microscope = _Microscope(images, masks, detector, judge)

    def scan(question: Question) -> np.ndarray:
        if question.slice > microscope.surface:
            on_progress(question.slice / len(images))
        return microscope.scan(question)

    start = time.perf_counter()
    last = session.answer_all(scan)
    waited_s = time.perf_counter() - start - microscope.busy_s
    if last.state != "finished":
        raise ConflictError(f"session {session.id} is {last.state}: {last.reason}")
    while microscope.surface < len(images):
        microscope.cut()
    on_progress(1.0)
    unscanned = microscope.unscanned / (len(images) * instrument.height * instrument.width)
    return Played(judge.figures(microscope.questions, waited_s), session, unscanned)

"""The interface between the loop and a policy.

A frame is acquired as independent sectors, so that time and memory per pixel do not grow with it.
A policy works on one sector at a time, in the sector's own coordinates. Its `step` is a pure
function: the loop saves what it returns, and after a crash the same situation must give the same
step.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np

from dwellwise.wire.instruments import Capabilities
from services.core.arrays import Arrays
from services.core.canvas import Canvas
from services.core.geometry import Rect
from services.numerics.debris import Changes

SERVER_S = 0.01  # what a question costs in waiting for the server, beside the instrument's time
READING_S = 1e-7  # and what it costs to score a pixel, on two cores
HURRIED = "is_hurried"
"""In the tally, once the instrument has been timed waiting for much of its time."""


@dataclass(frozen=True)
class Ask:
    """A question, before the loop gives it an id and a place in the frame."""

    rect: Rect
    k: int
    scans: int
    mask: np.ndarray | None = None
    gain: float | None = None

    @cached_property
    def pixel_scans(self) -> int:
        lit = self.rect.pixels if self.mask is None else int(np.count_nonzero(self.mask))
        return lit * self.scans

    def seconds(self, instrument: Capabilities) -> float:
        return instrument.seconds(*instrument.work(self.rect.shape, self.scans, self.mask))


@dataclass(frozen=True)
class Answer:
    ask: Ask
    pixels: np.ndarray
    """Outside the ask's mask these may hold anything."""
    shift: tuple[int, int] | None = None
    """How many rows and columns from its aim it landed, if it was registered."""


@dataclass(frozen=True)
class Situation:
    slice: int
    sector: Rect
    """Where the sector lies in the frame."""
    canvas: Canvas
    """Every answer that this and earlier steps were given for the sector on this slice."""
    answers: Sequence[Answer]
    """New since the last step, one for each ask and in their order. Empty on a fresh slice."""
    pending: Sequence[Ask]
    """The last step's `meanwhile`, which the canvas does not hold yet."""
    state: Arrays
    """From the last step on this slice."""
    carried: Arrays
    """From the same sector of the last slice."""
    round: int = 0
    """How many steps the sector has taken on this slice."""
    tally: Mapping[str, float] = field(default_factory=dict)
    """The session's sums of `Step.tally`."""
    changes: Changes | None = None
    """Since the last slice. `Watched` gives them to the step that follows the first answers."""
    is_restart: bool = False
    """Whether debris has made the sector start this slice again."""


@dataclass(frozen=True)
class Step:
    """The sector is done with the slice once a step leaves no question outstanding."""

    asks: Sequence[Ask] = ()
    """The next step comes when these are answered."""
    meanwhile: Sequence[Ask] = ()
    """Scanned while the next step computes, and handed to the step after it."""
    state: Arrays = field(default_factory=dict)
    carry: Arrays | None = None
    """For the next slice, and given once. No question may follow but those that are pending."""
    posterior: Arrays | None = None
    """Holds `posteriors.maps.to_arrays`, and whatever else the policy wants on record."""
    scores: Sequence[float | None] = ()
    """One for each of the situation's answers, or none at all."""
    warnings: Sequence[str] = ()
    tally: dict[str, float] = field(default_factory=dict)
    """Figures that the loop sums over the session."""
    debris: Rect | None = None
    """Where in the frame the tissue has just been hidden. The loop may then drop the step and start
    the sector again."""
    is_new_face: bool | None = None
    """With the `carry`, if the sector's pixels tell."""


class Policy(Protocol):
    version: int
    """Of the layout of `state` and `carry`. What was saved under another is never shown to it."""
    sectors: list[Rect]

    def step(self, situation: Situation) -> Step: ...

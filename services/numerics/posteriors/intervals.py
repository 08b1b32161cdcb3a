"""A posterior over where one interval starts and ends, or that there is none (sections 3, 5.3).

Entry [i, j] of its matrices is the hypothesis that the target starts in cell i and ends in cell j.
Weights are kept as logarithms, so no run of answers can round a hypothesis away.
"""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple, Self

import numpy as np

from services.core.arrays import Arrays
from services.core.errors import InvalidError
from services.numerics.channels.answers import Channel
from services.numerics.channels.information import entropy_bits

NEGLIGIBLE = -600.0  # of a log weight; `exp` and sums are slow on what would underflow


class Span(NamedTuple):
    """An interval that could be asked about."""

    a: float
    b: float
    u: float
    """F(a, b): the probability that the target lies within it."""


class CredibleCells(NamedTuple):
    cells: np.ndarray
    absent: bool
    probability: float


class IntervalPosterior(ABC):
    """Immutable: an update returns a new one."""

    def __init__(self, log_weight: np.ndarray, log_absent: float) -> None:
        """Takes `log_weight` over. The weights need not be normalised."""
        peak = max(float(log_weight.max()), log_absent)
        if peak == -math.inf:
            raise InvalidError("that answer is impossible, given the prior and the earlier answers")
        log_weight -= peak
        self.log_weight, self.log_absent = log_weight, log_absent - peak
        self.mass = np.exp(log_weight, where=log_weight > NEGLIGIBLE, out=np.zeros_like(log_weight))
        total = float(self.mass.sum()) + math.exp(self.log_absent)
        self.mass *= 1 / total
        self.absent, self._log_total = math.exp(self.log_absent) / total, math.log(total)

    @abstractmethod
    def nearest(self, u: float) -> list[Span]:
        """The intervals whose F is nearest to `u`, from below and from above."""

    @abstractmethod
    def updated(self, a: float, b: float, channel: Channel, y: float) -> Self:
        """The posterior after the answer y to "does the target lie within [a, b]?"."""

    @abstractmethod
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest coordinate of each cell."""

    def areas(self) -> np.ndarray | float:
        """The measure of each hypothesis. "No target" has a measure of 1."""
        return 1.0

    def _bayes(self, first: int, last: int, channel: Channel, y: float) -> tuple[np.ndarray, float]:
        """Equation 2 before its division by Q: f1(y) within cells first to last, f0(y) outside."""
        outside, inside = channel.log_likelihoods(y)
        likelier = max(outside, inside)
        within = np.s_[first:, : last + 1]
        log_weight = self.log_weight + (outside - likelier)
        np.add(self.log_weight[within], inside - likelier, out=log_weight[within])
        return log_weight, self.log_absent + (outside - likelier)

    def entropy(self) -> float:
        """Equation 1, in bits. It is differential where the cells have areas."""
        of_cells = entropy_bits(self.mass.ravel()) + entropy_bits(np.array([self.absent]))
        return float(of_cells + (self.mass * np.log2(self.areas())).sum())

    def best(self) -> tuple[int, int]:
        """The cells in which the likeliest interval starts and ends."""
        return divmod(int((self.log_weight - np.log(self.areas())).argmax()), len(self.mass))

    def credible(self, level: float) -> CredibleCells:
        """The hypotheses of highest density that together hold at least `level`."""
        mass = np.append(self.mass, self.absent)
        density = np.append(self.mass / self.areas(), self.absent)
        possible = np.flatnonzero(mass)
        order = possible[np.argsort(-density[possible], kind="stable")]
        taken = order[: np.searchsorted(mass[order].cumsum(), level) + 1]
        chosen = np.zeros(len(mass), bool)
        chosen[taken] = True
        cells = chosen[:-1].reshape(self.mass.shape)
        return CredibleCells(cells, bool(chosen[-1]), float(mass[taken].sum()))

    def to_arrays(self) -> Arrays:
        """Natural logarithms of probabilities."""
        return {
            "log_mass": self.log_weight - self._log_total,
            "log_absent": np.array(self.log_absent - self._log_total),
        }


def log_prior(weights: np.ndarray, absent: float) -> tuple[np.ndarray, float]:
    """Gives the intervals, in proportion to their weights, what "no target" leaves over."""
    if np.tril(weights, -1).any():
        start, end = np.argwhere(np.tril(weights, -1))[0]
        raise InvalidError(
            f"the prior gives weight to an interval that ends before it starts: [{start}][{end}]"
        )
    if not weights.any():
        raise InvalidError("the prior gives no interval any weight")
    scaled = weights / weights.max()
    with np.errstate(divide="ignore"):
        return np.log(scaled * (1 - absent) / scaled.sum()), float(np.log(absent))

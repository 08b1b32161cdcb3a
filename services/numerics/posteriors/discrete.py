"""The posterior when a target starts and ends at whole positions (section 5.1)."""

import math
from functools import cached_property
from typing import Self

import numpy as np

from services.core.arrays import Arrays
from services.numerics.channels.answers import Channel
from services.numerics.posteriors.intervals import IntervalPosterior, Span, log_prior


class DiscretePosterior(IntervalPosterior):
    """An interval [a, b] includes both of its ends."""

    @classmethod
    def uniform(cls, positions: int, absent: float = 0.0) -> Self:
        return cls(*log_prior(np.triu(np.ones((positions, positions))), absent))

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(arrays["log_mass"].copy(), float(arrays["log_absent"]))

    @cached_property
    def within(self) -> np.ndarray:
        """F(a, b) = p(a ≤ X1, X2 ≤ b), for every a and b."""
        sums = self.mass.cumsum(1)
        if len(sums) <= 128:
            return sums[::-1].cumsum(0)[::-1]
        for a in range(len(sums) - 2, -1, -1):  # NumPy's sum down columns misses the cache
            sums[a, a:] += sums[a + 1, a:]
        return sums

    @cached_property
    def _sorted(self) -> np.ndarray:
        """F rises with b, so lifting each row above the last lets one search serve all rows."""
        return (self.within + np.arange(0.0, 2 * len(self.mass), 2)[:, None]).ravel()

    def nearest(self, u: float, reach: np.ndarray | None = None) -> list[Span]:
        """`reach` gives, for each a, the last b that may be asked; below a if there is none."""
        count = len(self.mass)
        starts = np.arange(count) if reach is None else np.flatnonzero(reach >= np.arange(count))
        if not len(starts):
            return []
        above = self._sorted.searchsorted(2 * starts + u) - starts * count
        last = count - 1 if reach is None else reach[starts]
        ends = np.minimum(np.maximum(above - np.array([[1], [0]]), starts), last)
        found = self.within[starts, ends].ravel()
        is_below = found < u
        picks = np.where(is_below, found, -1).argmax(), np.where(is_below, 2, found).argmin()
        return [
            Span(int(starts[at % len(starts)]), int(ends.flat[at]), min(float(found[at]), 1.0))
            for at in picks
        ]

    def updated(self, a: float, b: float, channel: Channel, y: float) -> Self:
        return type(self)(*self._bayes(int(a), int(b), channel, y))

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        return np.arange(len(self.mass)), np.arange(len(self.mass))

    def within_reach(self, reach: np.ndarray) -> Self:
        """Suppression (section 5.3): keeps the intervals [a, b] with b ≤ reach[a]."""
        kept = np.arange(len(reach)) <= reach[:, None]
        return type(self)(np.where(kept, self.log_weight, -math.inf), self.log_absent)

    def coverage(self) -> np.ndarray:
        """Each position's probability of lying in the target."""
        ended_before = self.mass.sum(0).cumsum() - self.mass.sum(0)
        return np.clip(self.mass.sum(1).cumsum() - ended_before, 0, 1)

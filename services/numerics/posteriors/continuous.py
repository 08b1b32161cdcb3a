"""The posterior when a target's ends are any two numbers between 0 and 1 (section 3).

Equation 2 scales the density by one factor inside a corner and by another outside it. So a density
that is constant on cells stays so, once the cells are cut at a and at b, and nothing is rounded to
a grid. A cell on the diagonal is a triangle, since X1 ≤ X2.
"""

import math
from typing import Self

import numpy as np

from services.core.arrays import Arrays
from services.numerics.channels.answers import Channel
from services.numerics.channels.information import entropy_bits
from services.numerics.posteriors.intervals import IntervalPosterior, Span, log_prior


class ContinuousPosterior(IntervalPosterior):
    def __init__(self, log_weight: np.ndarray, log_absent: float, edges: np.ndarray) -> None:
        super().__init__(log_weight, log_absent)
        self.edges = edges

    @classmethod
    def uniform(cls, absent: float = 0.0) -> Self:
        return cls(*log_prior(np.ones((1, 1)), absent), np.array([0.0, 1.0]))

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(arrays["log_mass"].copy(), float(arrays["log_absent"]), arrays["edges"])

    def to_arrays(self) -> Arrays:
        return super().to_arrays() | {"edges": self.edges}

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        return self.edges[:-1], self.edges[1:]

    def areas(self) -> np.ndarray:
        return _areas(self.edges)

    def nearest(self, u: float) -> list[Span]:
        """Solves F(a, b) = u, or takes the whole line if "no target" leaves less than u.

        Any solution is optimal (theorem 4.2), but not all are useful: nested intervals lower the
        entropy by squeezing the mass into a thin L, which locates neither end. So this one cuts
        only the end whose own entropy is the higher.
        """
        present = float(self.mass.sum())
        if present <= u:
            return [Span(0.0, 1.0, present)]
        marginals = np.array([self.mass.sum(1), self.mass.sum(0)])
        start, end = entropy_bits(marginals) + marginals @ np.log2(np.diff(self.edges))
        if end >= start:
            cut, stop = self._cut(b := _end_at(self.mass, self.edges, u))
            return [Span(0.0, b, float(cut.mass[:, :stop].sum()))]
        # Mirrored, the mass that starts after a is the mass that ends before −a.
        cut, first = self._cut(a := -_end_at(self.mass[::-1, ::-1].T, -self.edges[::-1], u))
        return [Span(a, 1.0, float(cut.mass[first:].sum()))]

    def updated(self, a: float, b: float, channel: Channel, y: float) -> Self:
        cut, first = self._cut(a)
        cut, stop = cut._cut(b)
        return type(self)(*cut._bayes(first, stop - 1, channel, y), cut.edges)

    def _cut(self, x: float) -> tuple[Self, int]:
        """The same density with an edge at x, and that edge's index."""
        at = int(self.edges.searchsorted(x))
        if self.edges[at] == x:
            return self, at
        edges = np.insert(self.edges, at, x)
        parents = np.insert(np.arange(len(self.mass)), at, at - 1)
        log_density = (self.log_weight - np.log(self.areas()))[np.ix_(parents, parents)]
        log_density[at, at - 1] = -math.inf
        return type(self)(log_density + np.log(_areas(edges)), self.log_absent, edges), at


def _areas(edges: np.ndarray) -> np.ndarray:
    widths = np.diff(edges)
    return np.outer(widths, widths) - np.diag(widths**2 / 2)


def _end_at(mass: np.ndarray, edges: np.ndarray, level: float) -> float:
    """The b before which `level` of the mass ends."""
    columns = mass.sum(0)
    cell = min(int(columns.cumsum().searchsorted(level)), len(columns) - 1)
    wanted = level - columns[:cell].sum()
    # A share t of the cell's width holds t of each rectangle and t² of the triangle.
    rectangles, triangle = mass[:cell, cell].sum(), mass[cell, cell]
    root = rectangles + math.sqrt(max(rectangles**2 + 4 * triangle * wanted, 0))
    t = 2 * wanted / root if root else 1.0
    low, high = edges[cell : cell + 2]
    return float(np.clip(low + t * (high - low), low, high))

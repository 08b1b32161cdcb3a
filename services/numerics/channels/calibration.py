"""A channel for a scorer's output: from a score to the log-odds that held-out labels bear out."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import optimize, special

KNOTS = np.array([-40.0, -9, -6, -3, 0, 3, 40])
BIN = 0.25
# Neighbouring pixels err together, so the labels weigh as one observation for this many cells.
CELLS_PER_OBSERVATION = 100


@dataclass(frozen=True)
class Calibration:
    """Piecewise linear and rising."""

    log_odds: np.ndarray
    """At the `KNOTS`."""

    @classmethod
    def fit(cls, scores: np.ndarray, is_target: np.ndarray) -> Calibration:
        """Maximum likelihood, with a weak pull towards one slope of 0.8 where labels are few."""
        bins = np.rint((np.clip(scores, KNOTS[0], KNOTS[-1]) - KNOTS[0]) / BIN).astype(np.intp)
        cells, targets = np.bincount(bins), np.bincount(bins, is_target)
        centres = KNOTS[0] + BIN * np.arange(len(cells))

        def curve(parameters: np.ndarray) -> np.ndarray:
            rises = np.cumsum([0, *(np.exp(parameters[1:]) * np.diff(KNOTS))])
            return parameters[0] + rises - np.interp(0, KNOTS, rises)

        def misfit(parameters: np.ndarray) -> float:
            z = np.interp(centres, KNOTS, curve(parameters))
            fit = targets @ special.log_expit(z) + (cells - targets) @ special.log_expit(-z)
            slopes = parameters[1:] - np.log(0.8)
            pull = 2 * slopes @ slopes + 8 * (np.diff(slopes) ** 2).sum() + parameters[0] ** 2
            return pull - fit / CELLS_PER_OBSERVATION

        bounds = [(-8, 8), *[(np.log(0.02), np.log(1.5))] * (len(KNOTS) - 1)]
        return cls(curve(optimize.minimize(misfit, np.zeros(len(KNOTS)), bounds=bounds).x))

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        # np.interp, as a sum of ramps: that takes a third of the time.
        slopes = (np.diff(self.log_odds) / np.diff(KNOTS)).tolist()
        values = np.full(scores.shape, self.log_odds[0] - np.dot(slopes, KNOTS[:-1]), np.float32)
        for slope, (low, high) in zip(slopes, pairwise(KNOTS.tolist()), strict=True):
            values += slope * np.clip(scores, low, high)
        return values

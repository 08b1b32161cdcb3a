"""A random audit of skipped areas, and the missed share that it implies.

Patches that the survey wrote off are drawn in proportion to their posterior, with a floor, and get
the full dose. The targets that the scorer then sees in them, each weighted by the inverse of its
patch's probability (Horvitz and Thompson), estimate what all such patches hide. Everywhere else
that stayed under half the dose, the posterior's own expectation stands.
"""

import math
from collections.abc import Mapping

import numpy as np
from scipy import special

from dwellwise.wire.targeted import MissedShare
from services.core.geometry import Rect, unbin
from services.numerics.policies.targeted.layout import Layout
from services.numerics.scorers.views import CELL

PATCH_PX = 48
SHARE_OF_TIME = 0.01
ALARMED_SHARE_OF_TIME = 0.1  # after a find, until the audit has been quiet for a while
FIND_PX = 300  # this many expected target pixels in a patch raise the alarm
FLOOR = 0.5  # of the draws ignore the posterior, which is the thing under test
CALIBRATION_DOUBT = 0.5  # relative standard deviation of a prediction that no audit checks


class Patches:
    """A sector's cells, in squares that follow the instrument's grid."""

    def __init__(self, layout: Layout) -> None:
        self._shape = layout.shape
        self._side = layout.grid * math.ceil(PATCH_PX / CELL / layout.grid)
        self.pixels = (self._side * CELL) ** 2

    def sums(self, cells: np.ndarray) -> np.ndarray:
        rows, columns = (np.arange(0, length, self._side) for length in self._shape)
        return np.add.reduceat(np.add.reduceat(cells, columns, 1, np.float32), rows, 0)

    def rects(self, chosen: np.ndarray, sector: Rect) -> np.ndarray:
        """One row of (top, bottom, a, b) for each chosen patch, in the frame's pixels."""
        top, a = np.argwhere(chosen).T * self._side * CELL + [[sector.top], [sector.a]]
        bottom, b = np.minimum(
            np.array([top, a]) + self._side * CELL, [[sector.bottom], [sector.b]]
        )
        return np.column_stack([top, bottom, a, b])

    def cells(self, chosen: np.ndarray) -> np.ndarray:
        return unbin(chosen, self._side, self._shape)


def share_of_time(alarm: float) -> float:
    return SHARE_OF_TIME + alarm * (ALARMED_SHARE_OF_TIME - SHARE_OF_TIME)


def draw(
    expected: np.ndarray, skipped: np.ndarray, draws: float, rng: np.random.Generator
) -> np.ndarray:
    """Poisson sampling of patches. Returns the weight of each drawn patch, and 0 for the others."""
    if not skipped.any():
        return np.zeros(expected.shape)
    mass = (expected + 1e-12) * skipped
    chance = np.minimum(
        draws * (FLOOR * skipped / skipped.sum() + (1 - FLOOR) * mass / mass.sum()), 1
    )
    return np.divide(1, chance, out=np.zeros(chance.shape), where=rng.random(chance.shape) < chance)


def account(
    patches: Patches, p: np.ndarray, covered: np.ndarray, skipped: np.ndarray, weights: np.ndarray
) -> dict[str, float]:
    """A finished sector's terms of the sums that `missed_share` reads, in cells."""
    seen = patches.sums(p)
    weighted = seen * np.maximum(weights - 1, 0)  # a drawn patch's own targets were not missed
    return {
        "covered_targets": float(p.sum(where=covered)),
        "expected_elsewhere": float(patches.sums(p * ~covered)[~skipped].sum()),
        "audit_patches": int(np.count_nonzero(weights)),
        "audit_finds": int(np.count_nonzero(seen[weights > 0] * CELL**2 >= FIND_PX)),
        "audit_sum": float(weighted.sum()),
        "audit_variance": float((weighted * seen * weights).sum()),
    }


def missed_share(tally: Mapping[str, float], tolerated: float) -> MissedShare | None:
    """From a session's sums. The interval is a gamma's with the estimate's mean and variance."""
    if not (covered := tally.get("covered_targets", 0)):
        return None
    unaudited, skipped = tally.get("expected_elsewhere", 0), tally.get("expected_skipped", 0)
    missed = unaudited + tally.get("audit_sum", 0)
    variance = (CALIBRATION_DOUBT * unaudited) ** 2 + tally.get("audit_variance", 0)

    def share(pixels: float) -> float:
        return pixels / (pixels + covered)

    def quantile(level: float, mean: float, variance: float) -> float:
        if not mean or not variance:
            return share(mean)
        return share(float(special.gammaincinv(mean**2 / variance, level)) * variance / mean)

    low = quantile(0.025, missed, variance)
    # A few clean patches prove little, so the top allows for one more find (as Fay and Feuer's
    # interval does), of the size that the posterior expects in all the skipped patches.
    high = quantile(0.975, missed + skipped, variance + skipped**2)
    return MissedShare(
        estimate=share(missed),
        low=low,
        high=high,
        predicted=share(unaudited + skipped),
        audited_patches=int(tally.get("audit_patches", 0)),
        flagged=low > tolerated or (tally.get("audit_finds", 0) > 0 and share(missed) > tolerated),
    )

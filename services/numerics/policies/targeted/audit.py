"""A random audit of skipped areas.

Patches that the survey wrote off are drawn by chance, more often where a miss is plausible, and get
the full dose. The targets that the scorer then sees in them, each weighted by the inverse of its
patch's probability (Horvitz and Thompson), estimate what all such patches hide. Everywhere else
that stayed under half the dose, the posterior's own expectation stands.
"""

import math

import numpy as np
from scipy import ndimage

from dwellwise.wire.targeted import Doubt
from services.core.arrays import Arrays
from services.core.geometry import Rect, bin_mean, unbin
from services.numerics import bins
from services.numerics.policies.targeted.layout import Layout
from services.numerics.scorers.neural import WINDOW
from services.numerics.scorers.shading import BRIGHTNESS_BINS, OWN_BRIGHTNESS
from services.numerics.scorers.views import CELL, View

PATCH_PX = 48
SHARE_OF_TIME = 0.005
ALARMED_SHARE, ALARMED_PATCHES = 0.2, 2.5  # the most that a full alarm adds
FIND_PX = 300  # this many expected target pixels in a patch raise the alarm
USUAL_FIND_PX = 1200
SURE = 0.9
BY_POSTERIOR = 0.15  # of the draws
FLOOR = 0.1  # of the mean suspicion, so that every patch has a chance
TROUBLED, FEATURELESS = 5.0, 0.05  # times the suspicion of familiar tissue
EDGE_DOUBT = 0.3  # people draw a target's edge differently, and no audit sees that


class Patches:
    """A sector's cells, in squares that follow the instrument's grid."""

    def __init__(self, layout: Layout) -> None:
        self._shape = layout.shape
        self._side = layout.grid * math.ceil(PATCH_PX / CELL / layout.grid)
        self.pixels = (self._side * CELL) ** 2

    def sums(self, values: np.ndarray, cells: int = 1) -> np.ndarray:
        """Of values that each stand for so many cells a side."""
        rows, columns = (np.arange(0, length, self._side) // cells for length in self._shape)
        return np.add.reduceat(np.add.reduceat(values, columns, 1, np.float32), rows, 0)

    def are_cheap(self, count: int) -> bool:
        """Whether so many are quicker to read one by one than the whole sector is."""
        return not count or (
            self._side <= WINDOW / 2 and count * WINDOW**2 < math.prod(self._shape)
        )

    def rects(self, chosen: np.ndarray, sector: Rect) -> np.ndarray:
        """One row of (top, bottom, a, b) for each chosen patch, in the frame's pixels."""
        top, a = np.argwhere(chosen).T * self._side * CELL + [[sector.top], [sector.a]]
        bottom, b = np.minimum(
            np.array([top, a]) + self._side * CELL, [[sector.bottom], [sector.b]]
        )
        return np.column_stack([top, bottom, a, b])

    def cells(self, chosen: np.ndarray) -> np.ndarray:
        return unbin(chosen, self._side, self._shape)


def draws(alarm: float, patch_share: float) -> float:
    """How many patches to draw, if each takes this share of the sector's time."""
    return SHARE_OF_TIME / patch_share + alarm * min(ALARMED_SHARE / patch_share, ALARMED_PATCHES)


def suspicion(layout: Layout, view: View, p: np.ndarray, doubt: np.ndarray) -> np.ndarray:
    """Where a target that the scorer has overlooked would be, in no particular unit.

    The scorer is the thing under test, so most of this goes by something far simpler: how often
    areas of a patch's brightness are targets in the rest of the sector.
    """
    patches, seen = Patches(layout), doubt != Doubt.UNJUDGED
    grey = bins.local_mean(bins.halves(view.pixels).mean(0), seen, 3)
    slow = bins.slow_mean(grey, seen, BRIGHTNESS_BINS)
    grey += np.clip(slow, -OWN_BRIGHTNESS, OWN_BRIGHTNESS) - slow
    rank = np.searchsorted(np.quantile(grey, np.linspace(0, 1, 21)[1:-1]), grey)
    targets = np.bincount(rank.ravel(), bin_mean(p, bins.BIN).ravel()) + 1e-6
    alike = (targets / np.maximum(np.bincount(rank.ravel()), 1))[rank].astype(np.float32)
    alike = patches.sums(alike, bins.BIN) ** 2
    troubled = bins.grown(doubt > Doubt.FEATURELESS, 6)
    weight = np.select([doubt == Doubt.FEATURELESS, troubled], [FEATURELESS, TROUBLED], 1) * seen
    return (alike / alike.mean() + FLOOR) * patches.sums(weight, bins.BIN)


def as_shares(values: np.ndarray, skipped: np.ndarray) -> np.ndarray:
    kept = (values.astype(float) + 1e-12) * skipped
    return kept / kept.sum() if skipped.any() else kept


def draw(
    suspected: np.ndarray, expected: np.ndarray, count: float, rng: np.random.Generator
) -> np.ndarray:
    """Returns the weight of each drawn patch, and 0 for the others. Both maps sum to 1.

    The sampling is systematic, which spreads the patches out and keeps their number steady.
    """
    chance = np.minimum(count * (BY_POSTERIOR * expected + (1 - BY_POSTERIOR) * suspected), 1)
    passed = np.floor(np.cumsum([rng.random(), *chance.ravel()]))
    is_drawn = np.diff(passed).reshape(chance.shape) > 0
    return np.divide(1, chance, out=np.zeros(chance.shape), where=is_drawn & (chance > 0))


def account(
    patches: Patches, p: np.ndarray, covered: np.ndarray, state: Arrays
) -> tuple[dict[str, float], np.ndarray]:
    """A finished sector's terms of the sums that `missed_share` reads, in cells, and its finds."""
    seen, weights = patches.sums(p), state["weights"]
    weighted = seen * np.maximum(weights - 1, 0)  # a drawn patch's own targets were not missed
    uncovered = patches.sums(p * ~covered)
    targets, elsewhere = float((p * covered).sum()), float(uncovered[~state["skipped"]].sum())

    def within(area: np.ndarray) -> np.ndarray:
        return p[bins.in_cells(area, p.shape)] if area.any() else p[:0]

    held = within(state["doubt"] == Doubt.VANISHED)
    rescued = float(held[held > SURE].sum())
    finds = (seen * CELL**2 >= FIND_PX) & (weights > 0)
    return {
        "adapted_sectors": 1,
        "adapted_targets": targets,
        "covered_targets": targets,
        "expected_elsewhere": elsewhere,
        "expected_skipped": float(state["expected_skipped"]),
        "doubted": EDGE_DOUBT * elsewhere,
        "troubled": 0.1 * float(within(state["doubt"] > Doubt.FEATURELESS).sum()),
        "rescued_targets": rescued if rescued * CELL**2 >= FIND_PX else 0.0,
        "audit_patches": int(np.count_nonzero(weights)),
        "audit_reach": float(state["suspected"][weights > 0].sum()) * CELL**2 / USUAL_FIND_PX,
        "audit_finds": ndimage.label(finds)[1],
        "audit_sum": float(weighted.sum()),
        "audit_variance": float((weighted * seen * weights).sum()),
    }, finds

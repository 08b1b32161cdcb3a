"""What one slice of a sector tells the next: its pixels, and its posterior."""

from dataclasses import dataclass

import numpy as np

from services.core.arrays import Arrays
from services.core.geometry import Rect
from services.numerics.policies.targeted.layout import with_margin
from services.numerics.posteriors import maps
from services.numerics.registration import best_shift
from services.numerics.scorers.views import CELL, UNSEEN, View, row_covariance

PIXEL_STEPS = 24  # in a unit of contrast
MATCHED = 768  # cells a side
PULL = 0.6
GROWTH_PX = 4
FLOOR = -8.0  # log-odds


@dataclass(frozen=True)
class Link:
    """How the last slice lies against this one, as this one's survey shows."""

    rows: int
    columns: int
    change: float
    """The variance of the tissue's difference, in units of contrast: about 2 if unrelated."""


def remember(view: View, codes: np.ndarray) -> Arrays:
    return {
        "pixels": np.clip(np.rint(view.pixels * PIXEL_STEPS), -127, 127).astype(np.int8),
        "log_variance": np.clip(np.rint(np.log(view.variance) * 8), -127, 127).astype(np.int8),
        "log_odds": codes,
    }


def last_pixels(carried: Arrays) -> np.ndarray:
    return carried["pixels"] / np.float32(PIXEL_STEPS)


def link(carried: Arrays, survey: View, drift_px: int, steady: np.ndarray) -> Link:
    """By the `steady` cells alone."""
    before = last_pixels(carried)
    rows, columns = _offset(before, survey.pixels, -(-2 * drift_px // CELL)) if drift_px else (0, 0)
    if not steady.any():
        return Link(rows, columns, 2.0)
    difference = survey.pixels - _shifted(before, rows, columns, 0)
    difference = (
        difference - (difference * steady).sum() / np.float32(np.count_nonzero(steady))
    ) * steady
    return Link(
        rows,
        columns,
        max(row_covariance(difference), 0.0) / (np.count_nonzero(steady) / steady.size),
    )


def with_last_pixels(view: View, carried: Arrays, link: Link, steady: np.ndarray) -> View:
    """A Kalman step. Thin slices look alike, so the last ones' scans sharpen this one's survey.

    Only the scorer sees the result. A slice's stored image holds its own answers alone.
    """
    pixels = _shifted(last_pixels(carried), link.rows, link.columns, 0)
    variance = np.exp(
        _shifted(carried["log_variance"], link.rows, link.columns, 127) / np.float32(8)
    )
    # The scorer takes noise to be white. Change is not, so it counts for more than its variance.
    spread = np.float32(6 * link.change * (1 + 4 * link.change) + 0.01)
    return view.fused(View(pixels, np.where(steady, variance + spread, np.float32(UNSEEN))))


def last_posterior(carried: Arrays, link: Link) -> np.ndarray:
    return maps.dequantise(_shifted(carried["log_odds"], link.rows, link.columns, 0))


def with_last_posterior(log_odds: np.ndarray, before: np.ndarray, link: Link) -> np.ndarray:
    """Draw this slice's log-odds towards the last one's, as far as the two slices look alike.

    Lowering them spares what the dose has already shown to be no target. It stops at a floor, and
    not at all near a target, so that one which appears or grows is not argued away.
    """
    weight = np.float32(PULL * np.exp(-2 * link.change))
    ceiling = np.maximum(with_margin(before, GROWTH_PX), np.float32(FLOOR))
    return log_odds + weight * (np.clip(log_odds, before, ceiling) - log_odds)


def _offset(before: np.ndarray, after: np.ndarray, reach: int) -> list[int]:
    """By the middle of the sector, which tells it as well as the whole."""
    middle = tuple(
        slice(max(side - MATCHED, 0) // 2, (side + MATCHED) // 2) for side in after.shape
    )
    return best_shift(before[middle], after[middle], reach).tolist()


def _shifted(cells: np.ndarray, rows: int, columns: int, fill: int) -> np.ndarray:
    if not (rows or columns):
        return cells
    moved, whole = np.full_like(cells, fill), Rect.whole(cells.shape)
    if shared := whole.moved(rows, columns).overlap(whole):
        moved[shared.area] = cells[shared.moved(-rows, -columns).area]
    return moved

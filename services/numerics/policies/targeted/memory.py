"""What one slice of a sector tells the next: its pixels, and its posterior."""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from services.core.arrays import Arrays
from services.numerics.posteriors import maps
from services.numerics.scorers.views import CELL, UNSEEN, View, row_covariance


@dataclass(frozen=True)
class Link:
    """How the last slice lies against this one, as this one's survey shows."""

    rows: int
    columns: int
    change: float
    """The variance of the tissue's difference, in units of contrast: about 2 if unrelated."""


def remember(view: View, codes: np.ndarray) -> Arrays:
    return {
        "pixels": np.clip(np.rint(view.pixels * 24), -127, 127).astype(np.int8),
        "log_variance": np.clip(np.rint(np.log(view.variance) * 8), -127, 127).astype(np.int8),
        "log_odds": codes,
    }


def link(carried: Arrays, survey: View, drift_px: int) -> Link:
    before = carried["pixels"] / np.float32(24)
    rows, columns = _offset(before, survey.pixels, -(-2 * drift_px // CELL)) if drift_px else (0, 0)
    difference = (survey.pixels - _shifted(before, rows, columns, 0)) * (survey.variance < UNSEEN)
    return Link(rows, columns, max(row_covariance(difference), 0.0))


def with_last_pixels(view: View, carried: Arrays, link: Link) -> View:
    """A Kalman step. Thin slices look alike, so the last ones' scans sharpen this one's survey.

    Only the scorer sees the result. A slice's stored image holds its own answers alone.
    """
    pixels = _shifted(carried["pixels"], link.rows, link.columns, 0) / np.float32(24)
    variance = np.exp(
        _shifted(carried["log_variance"], link.rows, link.columns, 127) / np.float32(8)
    )
    # The scorer takes noise to be white. Change is not, so it counts for more than its variance.
    spread = np.float32(12 * link.change * (1 + 4 * link.change) + 0.01)
    return view.fused(View(pixels, variance + spread))


def with_last_posterior(log_odds: np.ndarray, carried: Arrays, link: Link) -> np.ndarray:
    """Raise this slice's log-odds towards the last one's, as far as the two slices look alike."""
    weight = np.float32(0.6 * np.exp(-2 * link.change))
    before = maps.dequantise(_shifted(carried["log_odds"], link.rows, link.columns, 0))
    # Never lower them: a target that has just appeared must not be argued away by its absence.
    return log_odds + weight * np.maximum(before - log_odds, 0)


def _offset(before: np.ndarray, after: np.ndarray, reach: int) -> tuple[int, int]:
    match = fft.irfft2(fft.rfft2(after) * fft.rfft2(before).conj(), after.shape)
    steps = np.arange(-reach, reach + 1)
    near = match[np.ix_(steps % match.shape[0], steps % match.shape[1])]
    row, column = np.unravel_index(near.argmax(), near.shape)
    return int(steps[row]), int(steps[column])


def _shifted(cells: np.ndarray, rows: int, columns: int, fill: int) -> np.ndarray:
    return ndimage.shift(cells, (rows, columns), order=0, cval=fill) if rows or columns else cells

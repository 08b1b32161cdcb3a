"""Local statistics of a noisy image, on bins of 8 × 8 pixels.

A survey's noise is stronger than its tissue. So each bin is measured twice, on alternate rows of
cells: the two halves share the tissue and no noise, and their product is the tissue's square alone.
"""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from services.core.canvas import Canvas
from services.core.geometry import Rect, bin_with, unbin
from services.numerics import filters
from services.numerics.scorers.views import CELL

BIN = 4  # cells a side
BIN_PX = BIN * CELL
DETAIL_SHARE = 0.4  # of a tissue's variance, in the detail of its bins
DETAIL = 5  # bins; detail is what a mean over so many leaves out


def halves(cells: np.ndarray) -> np.ndarray:
    """Shaped (2, rows, columns). A ragged edge is filled out by mirroring it."""
    if any(spare := [-side % BIN for side in cells.shape]):
        cells = np.pad(cells, [(0, each) for each in spare], "reflect")
    rows = np.stack([cells[first::BIN] + cells[first + 2 :: BIN] for first in (0, 1)])
    return np.add.reduce([rows[..., at::BIN] for at in range(BIN)]) / np.float32(2 * BIN)


def wholly(cells: np.ndarray) -> np.ndarray:
    """The bins whose every cell is set."""
    return bin_with(np.logical_and, cells, BIN)


def local_mean(values: np.ndarray, where: np.ndarray, side: int) -> np.ndarray:
    """Over a square around each bin, counting only the bins `where`. It is 0 if there are none."""
    planes = (values * where).reshape(-1, *where.shape)
    sums = np.reshape([filters.box_mean(each, side) for each in planes], values.shape)
    return sums / np.maximum(filters.box_mean(where.astype(np.float32), side), 1e-3)


def slow_mean(values: np.ndarray, where: np.ndarray, sigma: float) -> np.ndarray:
    """The same under a Gaussian."""
    sums, weight = (filters.gaussian(each.astype("f4"), sigma) for each in (values * where, where))
    return sums / np.maximum(weight, 1e-3)


def detail(both: np.ndarray, where: np.ndarray) -> np.ndarray:
    return (both - local_mean(both, where, DETAIL)) * where


def usual(energy: np.ndarray, where: np.ndarray) -> float:
    """Of a smoothed energy, where there is any: empty areas do not lower it, however large."""
    values = np.sort(np.maximum(energy[where], 0))
    sums = np.cumsum(np.sqrt(values))
    return float(values[np.searchsorted(sums, sums[-1] / 2)]) if values.size else 0.0


def interpolated(bins: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A value for each cell, bilinearly."""
    return filters.enlarged(bins.astype(np.float32), BIN)[: shape[0], : shape[1]]


def areas(chosen: np.ndarray, fewest: int = 1) -> Iterator[np.ndarray]:
    """A mask for each connected part of `chosen` that holds so many bins or more."""
    if not chosen.any():
        return
    labels, _ = ndimage.label(chosen)
    for label in np.flatnonzero(np.bincount(labels.ravel())[1:] >= fewest):
        yield labels == label + 1


def grown(chosen: np.ndarray, reach: int) -> np.ndarray:
    """Shrunk, if `reach` is negative. The array's own edge wears nothing away."""
    return filters.greatest(chosen, reach)


def noise_variance(both: np.ndarray) -> np.ndarray:
    """Of one half."""
    return (both[0] - both[1]) ** 2 / 2


def of_canvas(canvas: Canvas) -> tuple[np.ndarray, np.ndarray]:
    """The halves, in detector units, and the bins that were scanned."""
    cells, mean, scans = canvas.binned(CELL)
    return halves(cells) + np.float64(mean), wholly(scans > 0)


def place(area: np.ndarray, sector: Rect) -> Rect:
    """The box around a sector's bins, in the frame's pixels."""
    box = Rect(*(BIN_PX * edge for edge in Rect.around(area))).moved(sector.top, sector.a)
    return box.overlap(sector) or sector


def in_cells(bins: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return unbin(bins, BIN, shape)

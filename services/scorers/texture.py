"""Whether a tile looks like the training slices.

The network cannot tell: on foreign tissue it misses targets with full confidence. So this compares
how fast the tissue decorrelates from row to row, and whether its fine detail is dark or bright.
Each figure multiplies different rows only, so the scan's noise averages out of it.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from services.geometry import bin_mean

PATCH = 128  # cells a side
TOLERATED_SPREADS = 5.0
# Slices of one block differ by about this much, however alike the training slices happen to be.
LEAST_SPREAD = np.array([0.04, 0.04, 0.07, 0.12])


def describe(cells: np.ndarray) -> np.ndarray:
    cells = cells - cells.mean()

    def covariance(lag: int) -> float:
        return float((cells[lag:] * cells[:-lag]).mean())

    near = covariance(1)
    decay = np.maximum([near - covariance(lag) for lag in (2, 4, 8)], 1e-6)
    coarse = ndimage.uniform_filter(bin_mean(cells, 2), 5)
    detail = cells - coarse.repeat(2, 0).repeat(2, 1)[: len(cells), : cells.shape[1]]
    skew = (detail[2:] * detail[1:-1] * detail[:-2]).mean() / decay[1] ** 1.5
    return np.array([*np.diff(np.log([*decay, max(near, 1e-6)])), skew])


@dataclass(frozen=True)
class Texture:
    centre: np.ndarray
    spread: np.ndarray
    """Between patches of `PATCH` cells a side."""

    @classmethod
    def fit(cls, surveys: Iterable[np.ndarray]) -> "Texture":
        wholes, patches = [], list[np.ndarray]()
        for cells in surveys:
            wholes.append(describe(cells))
            for band in np.array_split(cells, max(len(cells) // PATCH, 1)):
                patches += map(describe, np.array_split(band, max(band.shape[1] // PATCH, 1), 1))
        return cls(np.mean(wholes, 0), np.std(patches, 0))

    def strangeness(self, cells: np.ndarray) -> float:
        """Above 1, the tile is unlike the training slices. One too small to tell counts as that."""
        if min(cells.shape) < 16:
            return np.inf
        spread = np.hypot(self.spread * PATCH / np.sqrt(cells.size), LEAST_SPREAD)
        return float(np.abs((describe(cells) - self.centre) / spread).max()) / TOLERATED_SPREADS

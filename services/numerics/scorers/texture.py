"""Whether a sector looks like the training slices.

The network cannot tell: on foreign tissue it misses targets with full confidence. So this compares
how fast the tissue decorrelates from row to row, and whether its fine detail is dark or bright.
Each figure multiplies different rows only, so the scan's noise averages out of it.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

PATCH = 128  # cells a side
SETS = 16
TOLERATED_SPREADS = 4.0
# Slices of one block differ by about this much, however alike the training slices happen to be.
LEAST_SPREAD = np.array([0.04, 0.04, 0.07, 0.11])


def describe(cells: np.ndarray, where: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The figures, and their standard errors by a jackknife over interleaved sets of columns."""
    where = np.ones(cells.shape, bool) if where is None else where
    cells = (cells - cells.mean(where=where)) * where
    # Any three neighbouring rows of `ridges` are made from nine different rows of cells.
    smooth = ndimage.uniform_filter1d(cells, 3, axis=1)
    ridges = 2 * smooth[3:-3] - smooth[:-6] - smooth[6:]
    products = [cells[lag:] * cells[:-lag] for lag in (1, 2, 4, 8)]
    products.append(ridges[2:] * ridges[1:-1] * ridges[:-2])
    others = np.arange(cells.shape[1])[:, None] // 4 % SETS != np.arange(SETS)
    near, *far, skew = (
        np.array([each.mean(0) for each in products]) @ others / (where.mean(0) @ others + 1e-9)
    )
    decay = np.maximum([*(near - each for each in far), near], 1e-6)
    figures = np.vstack([np.diff(np.log(decay), axis=0), skew / decay[1] ** 1.5])
    return figures.mean(1), figures.std(1) * np.sqrt(SETS - 1)


@dataclass(frozen=True)
class Texture:
    centre: np.ndarray
    spread: np.ndarray
    """Between patches of `PATCH` cells a side."""

    @classmethod
    def fit(cls, surveys: Iterable[np.ndarray]) -> Texture:
        wholes, patches = [], list[np.ndarray]()
        for cells in surveys:
            wholes.append(describe(cells)[0])
            for band in np.array_split(cells, max(len(cells) // PATCH, 1)):
                parts = np.array_split(band, max(band.shape[1] // PATCH, 1), 1)
                patches += (describe(part)[0] for part in parts)
        return cls(np.mean(wholes, 0), np.std(patches, 0))

    def strangeness(self, cells: np.ndarray, where: np.ndarray | None = None) -> float:
        """Above 1, the area is unlike the training slices. So is one too small to tell."""
        count = cells.size if where is None else np.count_nonzero(where)
        if min(cells.shape) < 16 or count < 16**2:
            return np.inf
        figures, error = describe(cells, where)
        variance = (self.spread * PATCH) ** 2 / count + LEAST_SPREAD**2 + error**2
        return float(np.abs((figures - self.centre) / np.sqrt(variance)).max()) / TOLERATED_SPREADS

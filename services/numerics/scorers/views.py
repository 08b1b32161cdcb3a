"""What the neural scorer sees: binned pixels and their noise, free of the detector's units."""

from typing import NamedTuple

import numpy as np

from services.core.canvas import Canvas
from services.core.geometry import bin_mean

CELL = 2  # pixels a side
UNSEEN = 1e4  # the variance of a cell that no scan has reached


class Levels(NamedTuple):
    """How one sector reads on the detector."""

    mean: float
    contrast: float
    """The tissue's own standard deviation, without the noise."""
    noise: float
    """One scan's standard deviation at a pixel, in units of contrast."""


class View(NamedTuple):
    """One value per cell, in units of contrast about the mean."""

    pixels: np.ndarray
    variance: np.ndarray

    @property
    def seen(self) -> np.ndarray:
        return self.variance < UNSEEN / 10  # fusing and scaling lower it

    def fused(self, other: View) -> View:
        """Combine two independent views of the same tissue."""
        share = self.variance / (self.variance + other.variance)
        return View(self.pixels + share * (other.pixels - self.pixels), share * other.variance)


def row_covariance(cells: np.ndarray) -> float:
    """Covariance of each row with the next. Noise runs along scan lines, so it drops out."""
    return float((cells[1:] * cells[:-1]).sum()) / max(cells[1:].size, 1)


def measure_levels(image: np.ndarray, scans: int, lit: np.ndarray | None = None) -> Levels:
    """From an image that got `scans` wherever it is `lit`. A blank image has no contrast."""
    share = 1.0 if lit is None else float(lit.mean())
    mean = float(np.mean(image, dtype=np.float64, where=True if lit is None else lit))
    centred = (image - mean).astype(np.float32, copy=False)
    if lit is not None:
        centred[~lit] = 0
    contrast = (max(row_covariance(bin_mean(centred, CELL)), 0) / share) ** 0.5
    # Averaging along the line first counts line-correlated noise as the network feels it.
    run = 8
    whole = image.shape[1] // run
    runs = centred[:, : whole * run].reshape(len(image), whole, run) @ np.ones(run, np.float32)
    bends = np.diff(runs.astype(np.float64), 2, axis=0)
    variance = float((bends**2).sum()) / max(bends.size, 1) / (6 * run) / share
    return Levels(mean, contrast, (variance * scans) ** 0.5 / contrast if contrast else 0.0)


def view_of(canvas: Canvas, levels: Levels) -> View:
    grey, level, scans = canvas.binned(CELL)
    pixels = (grey + np.float32(level - levels.mean)) / np.float32(levels.contrast)
    variance = np.float32(max(levels.noise, 1e-3) ** 2) / np.maximum(scans, 1).astype(np.float32)
    if not scans.all():
        pixels[scans == 0], variance[scans == 0] = 0, UNSEEN
    return View(pixels, variance)

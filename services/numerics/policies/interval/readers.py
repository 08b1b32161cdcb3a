"""What the default `interval` policy needs from a scorer of either kind."""

from typing import Protocol

import numpy as np

from services.core.canvas import Canvas
from services.numerics.posteriors import maps
from services.numerics.scorers import histograms, views
from services.numerics.scorers.base import Scorer
from services.numerics.scorers.neural import NeuralScorer
from services.numerics.scorers.svm import SvmScorer
from services.numerics.scorers.texture import Texture
from services.numerics.scorers.views import Levels


class Reader(Protocol):
    cell: int
    """Pixels a side of the cells that `read` gives."""
    texture: Texture
    target_census: np.ndarray
    """The share of held-out target pixels at each of `maps.PROBABILITIES`."""

    def read(self, canvas: Canvas, levels: Levels, slice: int) -> np.ndarray:
        """Each cell's log-odds of being a target."""

    def separation(self, noise: np.ndarray) -> np.ndarray:
        """Of a block's Gaussian channel, at a pixel noise in units of contrast."""


class SvmReader:
    cell = histograms.CELL_PX

    def __init__(self, scorer: SvmScorer) -> None:
        self._scorer, self.texture = scorer, scorer.texture
        self.target_census = scorer.target_census

    def read(self, canvas: Canvas, levels: Levels, slice: int) -> np.ndarray:
        grey = (canvas.image() - levels.mean) / levels.contrast
        variance = np.where(
            canvas.scans > 0, levels.noise**2 / np.maximum(canvas.scans, 1), views.UNSEEN
        )
        return self._scorer.read(grey, variance)

    def separation(self, noise: np.ndarray) -> np.ndarray:
        return self._scorer.separation(noise)


class NeuralReader:
    cell = views.CELL

    def __init__(self, scorer: NeuralScorer) -> None:
        self._scorer, self.texture = scorer, scorer.texture
        targets = scorer.census * maps.PROBABILITIES
        self.target_census = targets / targets.sum()
        # A calibrated Gaussian channel of separation d puts its log-odds' means d² apart.
        log_odds = maps.dequantise(np.arange(256).astype(np.int8))
        background = np.average(log_odds, weights=scorer.census - targets)
        self._separation = max(float(self.target_census @ log_odds - background), 0) ** 0.5

    def read(self, canvas: Canvas, levels: Levels, slice: int) -> np.ndarray:
        return self._scorer.read(views.view_of(canvas, levels), slice)

    def separation(self, noise: np.ndarray) -> np.ndarray:
        """Training measures one dose only. For others, a cell's noise adds to the tissue's own."""
        return self._separation / np.hypot(1, noise / views.CELL)


def reader_for(scorer: Scorer) -> Reader:
    if isinstance(scorer, SvmScorer):
        return SvmReader(scorer)
    assert isinstance(scorer, NeuralScorer)
    return NeuralReader(scorer)

"""A scorer that has gone blind, for the audit to catch."""

from dataclasses import dataclass

import numpy as np

from services.numerics.scorers.neural import NeuralScorer


@dataclass(frozen=True)
class HalfBlind(NeuralScorer):
    """From turn `since` on, it sees nothing in the left half, unless that is well scanned."""

    since: int = 0

    def examine(self, view, turn=0, where=None):
        reading, width = super().examine(view, turn, where), view.pixels.shape[1]
        blind = (view.variance > 0.03) & (np.arange(width) < width / 2)
        reading.targets[blind & (turn >= self.since)] = -12
        return reading

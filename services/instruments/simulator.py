"""The simulated SEM."""

import numpy as np

from dwellwise.wire.instruments import Noise
from dwellwise.wire.sessions import Question
from services.geometry import Rect
from services.instruments.tissue import Tissue
from services.noise import noisy_mean


class SimulatedSem:
    def __init__(self, tissue: Tissue, noise: Noise, seed: int) -> None:
        self.tissue = tissue
        self.noise = noise
        self.seed = seed

    def scan(self, question: Question) -> np.ndarray:
        # Seeded by the question, so that a resumed run equals an undisturbed one.
        rng = np.random.default_rng([self.seed, question.slice, question.id])
        truth = self.tissue.window(question.slice, Rect.of(question))
        return noisy_mean(truth, question.scans, self.noise, rng) * question.lit()

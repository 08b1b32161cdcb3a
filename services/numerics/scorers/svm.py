"""The paper's scorer: an RBF SVM on block histograms for each level of noise, with its channels."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np
from scipy import ndimage

from services.core.arrays import Arrays
from services.core.progress import Progress
from services.numerics.channels.answers import Gaussian
from services.numerics.channels.information import QuestionType
from services.numerics.scorers.base import TrainingSet
from services.numerics.scorers.histograms import window_features, window_mean
from services.numerics.scorers.texture import Texture
lazy from services.numerics.scorers.svm_training import train

CHUNK = 512  # blocks; keeps the kernel matrix in the cache
NOISIEST_READABLE = 1.5  # times the noisiest level that was trained


@dataclass(frozen=True)
class Machine:
    """One trained SVM."""

    vectors: np.ndarray
    weights: np.ndarray
    bias: np.ndarray
    gamma: np.ndarray

    def decide(self, features: np.ndarray) -> np.ndarray:
        """A decision value for each row: positive for a target."""
        vectors, gamma = self.vectors.astype(np.float32), np.float32(self.gamma)
        lengths = gamma * (vectors**2).sum(1)
        values = np.empty(len(features), np.float32)
        for at in range(0, len(features), CHUNK):
            part = features[at : at + CHUNK]
            exponent = (2 * gamma * part) @ vectors.T
            exponent -= lengths
            exponent -= gamma * (part**2).sum(1, keepdims=True)
            values[at : at + CHUNK] = np.exp(exponent, out=exponent) @ self.weights + self.bias
        return values


@dataclass(frozen=True)
class Level(Machine):
    """The SVM for one question type, and what held-out labels showed of it."""

    scans: np.ndarray
    noise: np.ndarray
    """At a pixel after that many scans, in units of contrast."""
    channel: np.ndarray
    """The `Gaussian` of an interval's share of positive blocks."""
    separation: np.ndarray
    """Of the `Gaussian` of one block's log-odds."""
    pooling: np.ndarray
    """Logistic weights on a block's `neighbourhood`."""

    @property
    def gaussian(self) -> Gaussian:
        return Gaussian(*self.channel.tolist())


def neighbourhood(decisions: np.ndarray) -> np.ndarray:
    """Each cell's own decision value, summaries of those around it, and a constant."""
    near, middle, far = (ndimage.gaussian_filter(decisions, sigma) for sigma in (1, 2, 4))
    peaks = [ndimage.maximum_filter(near, side) for side in (3, 7)]
    cores = [ndimage.maximum_filter(middle, side) for side in (5, 9)]
    return np.stack([decisions, near, middle, far, *peaks, *cores, np.ones_like(near)], -1)


@dataclass(frozen=True)
class SvmScorer:
    kind: ClassVar[str] = "svm"

    levels: list[Level]
    """From the noisiest."""
    texture: Texture
    target_census: np.ndarray
    """The share of held-out target pixels at each of `posteriors.maps.PROBABILITIES`."""

    @classmethod
    def train(cls, data: TrainingSet, progress: Progress) -> Self:

        return cls(*train(data, progress))

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        levels = [
            Level(*(arrays[f"{index}.{field.name}"] for field in fields(Level)))
            for index in range(int(arrays["levels"]))
        ]
        texture = Texture(*(arrays[f"texture.{field.name}"] for field in fields(Texture)))
        return cls(levels, texture, arrays["target_census"])

    def to_arrays(self) -> Arrays:
        parts = [*enumerate(self.levels), ("texture", self.texture)]
        return {"levels": np.array(len(self.levels)), "target_census": self.target_census} | {
            f"{prefix}.{name}": value
            for prefix, part in parts
            for name, value in vars(part).items()
        }

    def summary(self) -> dict[str, Any]:
        types = [
            {
                "scans": int(level.scans),
                "channel": vars(level.gaussian),
                "capacity": QuestionType(level.gaussian, 0, 0).capacity,
                "block_separation": float(level.separation),
            }
            for level in self.levels
        ]
        is_poor = max(level.separation for level in self.levels) < 1.5
        poor = "the scorer finds held-out targets poorly; expect little saving"
        return {"types": types, "warnings": [poor] if is_poor else []}

    def level_index(self, noise: np.ndarray | float) -> np.ndarray:
        """The level that was trained nearest to a noise. Tissue's own texture hides a faint one."""
        spread = np.log1p(np.square([level.noise for level in self.levels]))
        return np.abs(np.subtract.outer(np.log1p(np.square(noise)), spread)).argmin(-1)

    def separation(self, noise: np.ndarray) -> np.ndarray:
        """Of one block's channel. Less noise never tells less."""
        known = np.maximum.accumulate([level.separation for level in self.levels])[::-1]
        noises = np.array([level.noise for level in self.levels])[::-1]
        return np.interp(noise, noises, known) * np.minimum(noises[-1] / noise, 1)

    def read(self, grey: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """Each cell's log-odds of being a target, from pixels and their noise, in contrasts."""
        features, noise = window_features(grey), np.sqrt(np.maximum(window_mean(variance), 0))
        which = self.level_index(noise)
        decisions = np.empty(which.shape, np.float32)
        for index, level in enumerate(self.levels):
            decisions[which == index] = level.decide(features[which == index])
        pooling = np.array([level.pooling for level in self.levels])[which]
        log_odds = (neighbourhood(decisions) * pooling).sum(-1)
        return np.where(noise > NOISIEST_READABLE * self.levels[0].noise, 0, log_odds)

"""Channels from a question's true answer Z to the noisy answer Y: the paper's f0 and f1."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from services.core.errors import InvalidError

FARTHEST_SDS = 38.0  # further out, a Gaussian's density is below the least float64
_PANEL_EDGES = np.linspace(-8, 8, 17)  # in standard deviations
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(6)


class Channel(Protocol):
    def log_likelihoods(self, y: float) -> tuple[float, float]:
        """ln f0(y) and ln f1(y), up to a shared constant. Refuses a y that cannot occur."""

    def outcomes(self) -> np.ndarray:
        """Two rows, f0 and f1, as probabilities over one finite set of answers."""


@dataclass(frozen=True)
class Gaussian:
    mean0: float
    sd0: float
    mean1: float
    sd1: float

    @classmethod
    def fit(cls, scores0: np.ndarray, scores1: np.ndarray, least_sd: float = 0.0) -> Gaussian:
        """Maximum likelihood (section 5.2), from scores whose true answers were 0 and 1."""
        sd0, sd1 = (max(float(np.std(each)), least_sd) for each in (scores0, scores1))
        return cls(float(np.mean(scores0)), sd0, float(np.mean(scores1)), sd1)

    @property
    def separation(self) -> float:
        """The distance between the means, in pooled standard deviations."""
        return abs(self.mean1 - self.mean0) / math.sqrt((self.sd0**2 + self.sd1**2) / 2)

    def log_likelihoods(self, y: float) -> tuple[float, float]:
        z0, z1 = (y - self.mean0) / self.sd0, (y - self.mean1) / self.sd1
        if min(abs(z0), abs(z1)) > FARTHEST_SDS:
            raise InvalidError(
                f"the channel cannot produce y = {y:g}: that is over {FARTHEST_SDS:g} standard "
                f"deviations from both of its means, {self.mean0:g} and {self.mean1:g}"
            )
        return -z0 * z0 / 2 - math.log(self.sd0), -z1 * z1 / 2 - math.log(self.sd1)

    def outcomes(self) -> np.ndarray:
        """Gauss-Legendre nodes, on panels that resolve both densities however unlike they are."""
        narrow, wide = sorted((self.sd0, self.sd1))
        # Counted from the narrow density, whose panels would be lost in the other's rounding.
        gap = min(abs(self.mean1 - self.mean0) / wide, 20.0)  # beyond that, nothing overlaps
        means, sds = np.array([[0], [gap]]), np.array([[narrow / wide], [1]])
        edges = np.unique(means + sds * _PANEL_EDGES)
        half = np.diff(edges)[:, None] / 2
        y = (edges[:-1, None] + half * (1 + _NODES)).ravel()
        z = np.minimum(abs(y - means) / sds, 2 * FARTHEST_SDS)  # or its square may overflow
        table = np.exp(-(z**2) / 2) * (half * _WEIGHTS).ravel()
        table /= table.sum(1, keepdims=True)
        return table if self.sd0 <= self.sd1 else table[::-1]


@dataclass(frozen=True)
class Binary:
    false_positive: float
    false_negative: float

    def log_likelihoods(self, y: float) -> tuple[float, float]:
        if y not in (0, 1):
            raise InvalidError(f"a binary channel cannot produce y = {y:g}; send 0 or 1")
        f0, f1 = (math.log(p) if p else -math.inf for p in self.outcomes()[:, int(y)])
        return f0, f1

    def outcomes(self) -> np.ndarray:
        wrong0, wrong1 = self.false_positive, self.false_negative
        return np.array([[1 - wrong0, wrong0], [wrong1, 1 - wrong1]])

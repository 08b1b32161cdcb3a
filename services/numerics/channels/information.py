"""What a question is worth (section 4), in bits. `u` is the chance that its true answer is 1."""

import math
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special

from services.numerics.channels.answers import Channel

LEAST_BITS = 1e-9  # a channel that carries less cannot be told from rounding error


def entropy_bits(probabilities: np.ndarray) -> np.ndarray:
    """Along the last axis."""
    return special.entr(probabilities).sum(-1) / math.log(2)


class QuestionType:
    """The paper's k: a channel, its cost W(k), and the λ that prices cost in bits."""

    def __init__(self, channel: Channel, cost: float, cost_weight: float) -> None:
        self.channel, self.cost, self.cost_weight = channel, cost, cost_weight
        self._f0, self._f1 = outcomes = channel.outcomes()
        self._h0, self._h1 = entropy_bits(outcomes)

    def information(self, u: ArrayLike) -> np.ndarray:
        """φ(u, k) = H(u f1 + (1 − u) f0) − u H(f1) − (1 − u) H(f0)."""
        u = np.asarray(u, np.float64)
        mixture = u[..., None] * self._f1 + (1 - u[..., None]) * self._f0
        return entropy_bits(mixture) - u * self._h1 - (1 - u) * self._h0

    def gain(self, u: ArrayLike) -> np.ndarray:
        """G(u, k) = φ(u, k) − λ W(k)."""
        return self.information(u) - self.cost_weight * self.cost

    @property
    def is_informative(self) -> bool:
        return bool(self.information(0.5) >= LEAST_BITS)

    @cached_property
    def best_u(self) -> float:
        """u*, where the concave φ peaks. For any channel it lies between 1/e and 1 − 1/e."""

        def slope(u: float) -> float:
            mixture = u * self._f1 + (1 - u) * self._f0
            of_mixture = (self._f0 - self._f1) @ np.log2(mixture + 1e-300)
            return of_mixture - self._h1 + self._h0

        return optimize.brentq(slope, 0.3, 0.7) if self.is_informative else 0.5

    @cached_property
    def capacity(self) -> float:
        """φ(u*, k)."""
        return float(self.information(self.best_u))

    @cached_property
    def best_gain(self) -> float:
        """G(u*, k). The greatest over all types is the paper's G*."""
        return float(self.gain(self.best_u))

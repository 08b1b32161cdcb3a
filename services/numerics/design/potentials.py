"""Priors on groups of coefficients s = Bu, and the Gaussians that bound them from below."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from services.numerics.design.operators import Array, Operator, squares


class Potential(Protocol):
    @property
    def operator(self) -> Operator: ...

    def precision(self, moment: Array) -> Array:
        """1/γ of the tightest Gaussian bound, for groups whose expected ‖s‖² is `moment`."""

    def height(self, precision: Array) -> float:
        """h(γ), summed: −2 log t(s) is the least ‖s‖²/γ + h(γ) over all γ."""

    def shrink(self, coefficients: Array, penalty: float) -> Array:
        """The s that minimises −log t(s) + penalty/2 · ‖s − coefficients‖²."""


@dataclass(frozen=True)
class Laplace:
    """t(s) = exp(−τ‖s‖). τ is positive: one number, or one for each group."""

    operator: Operator
    tau: float | Array

    def precision(self, moment: Array) -> Array:
        return self.tau / np.sqrt(moment)

    def height(self, precision: Array) -> float:
        return float(np.sum(self.tau**2 / precision, dtype=np.float64))

    def shrink(self, coefficients: Array, penalty: float) -> Array:
        threshold = self.tau / penalty
        length = np.sqrt(squares(coefficients))
        return coefficients * (1 - threshold / np.maximum(length, threshold))


@dataclass(frozen=True)
class Gaussian:
    """t(s) = exp(−weight · ‖s‖²/2), which is its own bound."""

    operator: Operator
    weight: float | Array

    def precision(self, moment: Array) -> Array:
        return np.full_like(moment, self.weight)

    def height(self, precision: Array) -> float:
        return 0.0

    def shrink(self, coefficients: Array, penalty: float) -> Array:
        return coefficients * (penalty / (penalty + self.weight))

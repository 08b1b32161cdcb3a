"""The sparse linear model: y = Xu + Gaussian noise of covariance Σ, and potentials on Bu."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.sparse.linalg import cg

from services.numerics.design.operators import Array, Map, reals, shaped, symmetric_operator, white
from services.numerics.design.potentials import Potential

type Weights = Sequence[Array | float]  # for each potential: one number, or one for each group


class Measurement(Protocol):
    """What was measured, and how to solve with it. No method may change its argument."""

    @property
    def projected(self) -> Array:
        """XᴴΣ⁻¹y. Every image that the engine makes has its shape and type."""

    def normal(self, image: Array) -> Array:
        """XᴴΣ⁻¹Xu, as a new array."""

    def perturbation(self, rng: np.random.Generator) -> Array:
        """A new random image of mean zero and covariance XᴴΣ⁻¹X."""

    def misfit(self, image: Array) -> float:
        """(y − Xu)ᴴΣ⁻¹(y − Xu)."""

    def preconditioner(self, potentials: Sequence[Potential], weights: Weights) -> Map:
        """A fast, symmetric, positive approximation of the inverse of `Precision`."""


@dataclass(frozen=True)
class Model:
    measurement: Measurement
    potentials: Sequence[Potential]


class Precision:
    """A = XᴴΣ⁻¹X + Σ BᵀΓ⁻¹B, the inverse covariance of the Gaussian Q(u|y)."""

    def __init__(self, model: Model, weights: Weights) -> None:
        self.measurement = model.measurement
        self.terms = [(p.operator, w) for p, w in zip(model.potentials, weights, strict=True)]
        like = model.measurement.projected
        self.matrix = symmetric_operator(self.apply, like)
        inverse = model.measurement.preconditioner(model.potentials, weights)
        self.preconditioner = symmetric_operator(inverse, like)

    def apply(self, image: Array) -> Array:
        product = self.measurement.normal(image)
        for operator, weight in self.terms:
            coefficients = operator.apply(image)
            coefficients *= weight
            product += operator.adjoint(coefficients)
        return product

    def solve(self, right: Array, steps: int, start: Array | None = None) -> Array:
        """A⁻¹ right, by at most `steps` of preconditioned conjugate gradients."""
        solution, _ = cg(
            self.matrix,
            reals(right),
            None if start is None else reals(start),
            rtol=10 * np.finfo(right.dtype).eps,
            maxiter=steps,
            M=self.preconditioner,
        )
        return shaped(solution, right)

    def sample(self, rng: np.random.Generator, steps: int) -> Array:
        """Perturb-and-MAP (Papandreou and Yuille, 2010): w has covariance A, so A⁻¹w has A⁻¹."""
        perturbation = self.measurement.perturbation(rng)
        for operator, weight in self.terms:
            noise = white(rng, operator.apply(perturbation))
            noise *= np.sqrt(weight)
            perturbation += operator.adjoint(noise)
        return self.solve(perturbation, steps)

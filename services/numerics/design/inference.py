"""The double-loop algorithm, which fits a Gaussian to the posterior."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from services.numerics.design.model import Model, Precision
from services.numerics.design.operators import Array, Operator, squares

TINY = 1e-12  # of a variance, in an image of order 1: keeps γ positive where B has a row of zeros


@dataclass(frozen=True)
class Effort:
    samples: int = 8  # for the variances
    steps: int = 5  # of conjugate gradients, in each solve
    inner: int = 2  # reweighted solves in an inner loop


@dataclass(frozen=True)
class Posterior:
    """The Gaussian Q(u|y): its mean, 1/γ of each potential, and draws of u − mean."""

    mean: Array
    precisions: Sequence[Array]
    samples: Sequence[Array]

    def variance(self) -> Array:
        """Each pixel's E|u − mean|²."""
        return squares(np.stack(self.samples)) / len(self.samples)


def variances(operator: Operator, samples: Sequence[Array]) -> Array:
    """z = diag(B A⁻¹ Bᵀ), summed over each group."""
    total = squares(operator.apply(samples[0]))
    for sample in samples[1:]:
        total += squares(operator.apply(sample))
    return total / len(samples)


def draw(
    model: Model, precisions: Sequence[Array], effort: Effort, rng: np.random.Generator
) -> list[Array]:
    """Samples of covariance A⁻¹, solved side by side. The number of cores changes none of them."""
    precision = Precision(model, precisions)
    with ThreadPoolExecutor(min(effort.samples, os.cpu_count() or 1)) as pool:
        return list(
            pool.map(lambda r: precision.sample(r, effort.steps), rng.spawn(effort.samples))
        )


def tightest(model: Model, mean: Array, spreads: Sequence[Array | float]) -> list[Array]:
    """The 1/γ that minimise the decoupled criterion at this mean and these variances z."""
    return [
        potential.precision(squares(potential.operator.apply(mean)) + (spread + TINY))
        for potential, spread in zip(model.potentials, spreads, strict=True)
    ]


def inner_loop(
    model: Model, mean: Array, spreads: Sequence[Array | float], effort: Effort
) -> tuple[Array, list[Array]]:
    """Lowers the decoupled criterion in u and γ by turns: MAP estimation, smoothed by z."""
    for _ in range(effort.inner):
        precision = Precision(model, tightest(model, mean, spreads))
        mean = precision.solve(model.measurement.projected, effort.steps, mean)
    return mean, tightest(model, mean, spreads)


def infer(
    model: Model,
    mean: Array,
    spreads: Sequence[Array | float],
    rng: np.random.Generator,
    effort: Effort,
    loops: int = 1,
) -> Posterior:
    """Outer loops, from a guess at the mean and at each potential's variances z.

    For a warm start after new measurements, pass the last posterior's mean and `spreads_of` it.
    """
    for remaining in reversed(range(loops)):
        mean, precisions = inner_loop(model, mean, spreads, effort)
        posterior = Posterior(mean, precisions, draw(model, precisions, effort, rng))
        if remaining:
            spreads = spreads_of(model, posterior)
    return posterior


def spreads_of(model: Model, posterior: Posterior) -> list[Array]:
    """The outer loop's update: the slope of log|A| in each 1/γ."""
    return [variances(potential.operator, posterior.samples) for potential in model.potentials]

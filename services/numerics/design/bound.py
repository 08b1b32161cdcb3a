"""The variational bound: −log P(y) ≤ φ/2, up to a constant that the scales alone decide."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import eigh_tridiagonal
from scipy.sparse.linalg import LinearOperator

from services.numerics.design.model import Model, Precision
from services.numerics.design.operators import Array, reals, squares, white

LANCZOS_STEPS = 20


def bound(model: Model, mean: Array, precisions: Sequence[Array]) -> float:
    """φ/2 in nats. Its log|A| is an estimate, with the same probe every time."""
    matrix = Precision(model, precisions).matrix
    probe = reals(white(np.random.default_rng(0), mean))
    return (log_determinant(matrix, probe) + decoupled(model, mean, precisions)) / 2


def decoupled(model: Model, mean: Array, precisions: Sequence[Array]) -> float:
    """φ(u, γ) − log|A| = misfit + Σ ‖s‖²/γ + h(γ)."""
    total = model.measurement.misfit(mean)
    for potential, precision in zip(model.potentials, precisions, strict=True):
        energy = precision * squares(potential.operator.apply(mean))
        total += float(energy.sum(dtype=np.float64)) + potential.height(precision)
    return total


def log_determinant(matrix: LinearOperator, probe: Array) -> float:
    """Stochastic Lanczos quadrature (Ubaru, Chen and Saad, 2017), with one probe of signs."""
    last, vector = np.zeros_like(probe), probe / np.linalg.norm(probe)
    diagonal, beside = [], [0.0]
    for _ in range(min(LANCZOS_STEPS, probe.size)):
        product = matrix @ vector - beside[-1] * last
        diagonal.append(float(product @ vector))
        product -= diagonal[-1] * vector
        beside.append(float(np.linalg.norm(product)))
        if beside[-1] <= 1e-6 * diagonal[-1]:  # the Krylov space is exhausted
            break
        last, vector = vector, product / beside[-1]
    nodes, basis = eigh_tridiagonal(diagonal, beside[1:-1])
    return probe.size * float(basis[0] ** 2 @ np.log(nodes))

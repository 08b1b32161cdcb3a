"""The most probable image, by the alternating direction method of multipliers."""

from collections.abc import Callable, Sequence

import numpy as np

from services.numerics.design.model import Model, Precision
from services.numerics.design.operators import Array

type Step = Callable[[Array, Array], Array]  # (right-hand side, last image) -> next image
RELAXATION = 1.7  # Boyd et al. (2011), section 3.4.3


def most_probable(
    model: Model,
    start: Array,
    penalties: Sequence[float],
    iterations: int,
    step: Step | None = None,
) -> Array:
    """The MAP estimate. A penalty near τ over a typical ‖s‖ converges fastest.

    `step` solves with XᴴΣ⁻¹X + Σ penalty · BᵀB. Two steps of conjugate gradients serve by default.
    """
    precision = Precision(model, penalties)
    solve = step or (lambda right, last: precision.solve(right, 2, last))
    image = start
    # Douglas and Rachford's form: one array for each potential holds both s and its multiplier.
    states = [potential.operator.apply(image) for potential in model.potentials]
    for _ in range(iterations):
        right = model.measurement.projected.copy()
        shrunk = []
        for potential, penalty, state in zip(model.potentials, penalties, states, strict=True):
            shrunk.append(potential.shrink(state, penalty))
            reflected = 2 * shrunk[-1]
            reflected -= state
            right += penalty * potential.operator.adjoint(reflected)
        image = solve(right, image)
        for potential, state, last in zip(model.potentials, states, shrunk, strict=True):
            change = potential.operator.apply(image)
            change -= last
            state += np.multiply(change, RELAXATION, out=change)
    return image

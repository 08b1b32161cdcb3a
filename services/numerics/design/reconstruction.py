"""The image that a set of lines gives, whichever design chose them."""

import numpy as np

from services.numerics.design.estimation import most_probable
from services.numerics.design.model import Model, Precision
from services.numerics.design.operators import Array
from services.numerics.design.scales import Prior, Scales, brightness, local_tau

THRESHOLD = 0.05  # τ / penalty: ADMM is fastest where this is near an edge's height


def reconstruct(
    kspace: Array, mask: Array, prior: Prior, rounds: int = 3, iterations: int = 10
) -> Array:
    """The MAP estimate in the data's own units, with τ set anew from each round's image.

    Rows outside the mask are never read.
    """
    kspace = np.where(mask[:, None], kspace, np.complex128(0))
    unit = brightness(kspace, mask)
    scales = Scales((kspace / unit).astype(np.complex64), mask, prior)
    image = scales.lines.zero_filled
    for _ in range(rounds):
        potentials = scales.potentials(local_tau(image))
        penalties = [float(np.mean(potential.tau)) / THRESHOLD for potential in potentials]
        image = _round(Model(scales.lines, potentials), image, penalties, iterations)
    return image * np.float64(unit)


def _round(model: Model, start: Array, penalties: list[float], iterations: int) -> Array:
    if len(model.potentials) == 1:  # with differences alone, the preconditioner is the inverse
        invert = model.measurement.preconditioner(model.potentials, penalties)
        return most_probable(model, start, penalties, iterations, lambda right, _: invert(right))
    solve = Precision(model, penalties).solve
    return most_probable(model, start, penalties, iterations, lambda b, last: solve(b, 1, last))


def psnr(image: Array, truth: Array) -> float:
    """Of the magnitudes in dB, against the truth's brightest pixel."""
    error = (np.abs(image) - np.abs(truth)) / np.abs(truth).max()
    return float(-10 * np.log10(max(np.mean(error**2), np.finfo(np.float32).eps ** 2)))

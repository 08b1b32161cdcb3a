"""The preconditioner for measurements of whole lines of k-space."""

from collections.abc import Sequence

import numpy as np
from scipy import fft

from services.numerics.design.operators import (
    Array,
    Differences,
    ImaginarySteps,
    Map,
    Operator,
    reals,
)

type Terms = Sequence[tuple[Operator, Array | float]]
RELIEF = 0.8  # 1 would be exact for a wide, even patch, and overshoots on thin edges


def approximate_inverse(measured: Array, terms: Terms, like: Array) -> Map:
    """C⁻¹ + C⁻¹DᵀEDC⁻¹ ≈ A⁻¹, where `measured` is each line's precision.

    C is A with every weight and the phase averaged. It is too stiff at edges, and along the phase,
    which is just where the variance is. E gives back what is missing there, and cuts the steps of
    conjugate gradients to a third. With even weights there is no E.
    """
    across = next((op for op, _ in terms if isinstance(op, ImaginarySteps)), None)
    coherence = complex(np.mean(across.turn**2)) if across else 0j
    invert = _circulant_inverse(measured, terms, coherence, like)
    whole, part = (
        sum((weight for op, weight in terms if isinstance(op, kind)), 0.0)
        for kind in (Differences, ImaginarySteps)
    )
    if np.ndim(whole) == 0:
        return invert
    excess = np.empty((*like.shape, 2), like.real.dtype)  # along the phase, and across it
    for side, (sign, local) in enumerate([(-1, whole), (1, whole + part)]):
        assumed = float(np.mean(whole) + np.mean(part) * (1 + sign * abs(coherence)) / 2)
        excess[..., side] = assumed * np.maximum((assumed / local) ** RELIEF - 1, 0)
    steps, turn = Differences(), across.turn if across else np.ones_like(like)
    back = turn.conj()

    def relieved(image: Array) -> Array:
        first = invert(image)
        coefficients = steps.apply(np.multiply(first, back, out=first))
        reals(coefficients).reshape(2, -1)[:] *= excess.reshape(-1)
        right = steps.adjoint(coefficients)
        right *= turn
        return invert(np.add(right, image, out=right))

    return relieved


def _circulant_inverse(measured: Array, terms: Terms, coherence: complex, like: Array) -> Map:
    """C has 2×2 blocks on ±k. It is A itself for even weights on differences, and one phase."""
    diagonal = np.broadcast_to(measured, like.shape).copy()
    tie = np.zeros((), like.dtype)
    for operator, weight in terms:
        diagonal += (term := float(np.mean(weight)) * operator.spectrum(like.shape))
        if isinstance(operator, ImaginarySteps):
            tie = np.asarray(term) * coherence
    diagonal[0, 0] = diagonal[0, 0] or 1  # without the centre line, nothing fixes the mean
    opposite = _mirrored(diagonal)
    determinant = diagonal * opposite - np.abs(tie) ** 2
    own, partner = (opposite / determinant).astype(like.dtype), tie / determinant

    def invert(image: Array) -> Array:
        spectrum = fft.fft2(image)
        if coherence:
            tied = _mirrored(spectrum)
            np.multiply(np.conjugate(tied, out=tied), partner, out=tied)
            spectrum *= own
            spectrum += tied
        else:
            spectrum *= own
        return fft.ifft2(spectrum, overwrite_x=True)

    return invert


def _mirrored(spectrum: Array) -> Array:
    """The value at −k, in the order of `fft2`."""
    return np.roll(spectrum[::-1, ::-1], 1, (0, 1))

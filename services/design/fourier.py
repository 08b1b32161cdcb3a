"""Cartesian MRI's measurement: whole rows of an image's centred k-space."""

from collections.abc import Sequence

import numpy as np
from scipy import fft

from services.design.gains import information_gain
from services.design.model import Weights
from services.design.operators import Array, Differences, Map, Operator, Shape, white
from services.design.potentials import Potential


def to_kspace(image: Array) -> Array:
    """Orthonormal, with both origins at index n // 2 of the last two axes."""
    return fft.fftshift(fft.fft2(fft.ifftshift(image, (-2, -1)), norm="ortho"), (-2, -1))


def to_image(kspace: Array) -> Array:
    return fft.fftshift(fft.ifft2(fft.ifftshift(kspace, (-2, -1)), norm="ortho"), (-2, -1))


class ImaginarySteps(Operator):
    """The differences of that part of an image which lies across an expected phase.

    A potential on the part itself would outweigh the image's own by thousands at low frequencies,
    and conjugate gradients would stall wherever the phase varies.
    """

    def __init__(self, phase: Array) -> None:
        self._cos, self._sin, self._steps = np.cos(phase), np.sin(phase), Differences()
        self._across = 1j * self._cos - self._sin
        self.coherence = -complex(np.mean(self._across**2))
        """The mean of exp(2i · phase)."""

    def apply(self, image: Array) -> Array:
        return self._steps.apply(image.imag * self._cos - image.real * self._sin)

    def adjoint(self, coefficients: Array) -> Array:
        return self._across * self._steps.adjoint(coefficients)

    def spectrum(self, shape: Shape) -> Array:
        """BᵀBu ≈ DᵀD(u − coherence · ū)/2. The second term, which ties k to −k, is left out."""
        return self._steps.spectrum(shape) / 2


class Lines:
    """The rows of `kspace` that `mask` marks, with `noise` in each real and imaginary part.

    Masking commutes with the readout's transform, so only the phase-encode axis is transformed.
    """

    def __init__(self, kspace: Array, mask: Array, noise: float) -> None:
        self.noise = noise
        self.zero_filled = to_image(kspace * mask[:, None])
        self.projected = self.zero_filled / noise**2
        self._weights = (fft.ifftshift(mask) / noise**2).astype(kspace.real.dtype)[:, None]

    def normal(self, image: Array) -> Array:
        hybrid = fft.fft(image, axis=0)
        hybrid *= self._weights
        return fft.ifft(hybrid, axis=0, overwrite_x=True)

    def perturbation(self, rng: np.random.Generator) -> Array:
        hybrid = white(rng, self.projected) * np.sqrt(self._weights)
        return fft.ifft(hybrid, axis=0, norm="ortho", overwrite_x=True)

    def misfit(self, image: Array) -> float:
        residual = fft.fft(image - self.zero_filled, axis=0, norm="ortho")
        return float(np.sum(self._weights * np.abs(residual) ** 2, dtype=np.float64))

    def preconditioner(self, potentials: Sequence[Potential], weights: Weights) -> Map:
        """Inverts A with every weight and the phase averaged, which leaves 2×2 blocks on ±k.

        With even weights on periodic differences and one phase throughout, it is exact.
        """
        diagonal = np.broadcast_to(self._weights, self.projected.shape).copy()
        tie = np.zeros((), self.projected.dtype)
        for potential, weight in zip(potentials, weights, strict=True):
            # The harmonic mean favours the anatomy over the air, and halves the steps needed.
            typical = 1 / float(np.mean(1 / np.asarray(weight)))
            diagonal += (term := typical * potential.operator.spectrum(diagonal.shape))
            if isinstance(potential.operator, ImaginarySteps):
                tie = np.asarray(term) * potential.operator.coherence
        diagonal[0, 0] = diagonal[0, 0] or 1  # without the centre line, nothing fixes the mean
        opposite = _mirrored(diagonal)
        determinant = diagonal * opposite - np.abs(tie) ** 2
        own, partner, is_tied = opposite / determinant, tie / determinant, np.any(tie)

        def invert(image: Array) -> Array:
            spectrum = fft.fft2(image)
            solved = spectrum * own
            if is_tied:
                solved += _mirrored(np.conjugate(spectrum, out=spectrum)) * partner
            return fft.ifft2(solved, overwrite_x=True)

        return invert

    def gains(self, samples: Sequence[Array]) -> Array:
        """Each line's information gain in nats, summed along the readout in image space.

        The posterior's correlations are short there, so that the sum is near the determinant.
        """
        power = sum(np.abs(fft.fft(sample, axis=0, norm="ortho")) ** 2 for sample in samples)
        gains = information_gain(np.asarray(power) / len(samples), self.noise**2, parts=2)
        return fft.fftshift(gains.sum(axis=1))


def _mirrored(spectrum: Array) -> Array:
    """The value at −k, in the order of `fft2`."""
    return np.roll(spectrum[::-1, ::-1], 1, (0, 1))

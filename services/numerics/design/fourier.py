"""Cartesian MRI's measurement: whole rows of an image's centred k-space."""

from collections.abc import Sequence

import numpy as np
from scipy import fft

from services.numerics.design.circulant import approximate_inverse
from services.numerics.design.gains import row_gains
from services.numerics.design.model import Weights
from services.numerics.design.operators import Array, Map, white
from services.numerics.design.potentials import Potential


def to_kspace(image: Array) -> Array:
    """Orthonormal, with both origins at index n // 2 of the last two axes."""
    return fft.fftshift(fft.fft2(fft.ifftshift(image, (-2, -1)), norm="ortho"), (-2, -1))


def to_image(kspace: Array) -> Array:
    return fft.fftshift(fft.ifft2(fft.ifftshift(kspace, (-2, -1)), norm="ortho"), (-2, -1))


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
        terms = [(p.operator, weight) for p, weight in zip(potentials, weights, strict=True)]
        return approximate_inverse(self._weights, terms, self.projected)

    def gains(self, samples: Sequence[Array]) -> Array:
        """Each line's information gain in nats, with the readout left in image space.

        The posterior's correlations are short there, which a determinant from few samples needs.
        """
        hybrid = fft.fft(np.stack(samples), axis=1, norm="ortho")
        return fft.fftshift(row_gains(hybrid, self.noise**2))

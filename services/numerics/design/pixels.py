"""Pixel sampling: each pixel is measured with a noise of its own, or not at all."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from services.numerics.design.gains import information_gain
from services.numerics.design.model import Weights
from services.numerics.design.operators import Array, Map, Operator, Shape, white
from services.numerics.design.potentials import Potential

SAMPLED = np.s_[::5, ::5]  # enough for a median, and out of step with the usual lattices
LEAST_LIFT = 1.5  # over Jacobi's answer to a smooth image, for the filter to repay its time


def window(values: Array, side: int) -> Array:
    """A local mean with tapered weights, of values that are not negative."""
    return np.maximum(ndimage.uniform_filter(ndimage.uniform_filter(values, side), side), 0)


@dataclass(frozen=True)
class Along(Operator):
    """The first or second difference along a direction. It is zero where it would leave the image.

    The direction points down or right. A pass over the flat image is far faster than row by row.
    """

    rows: int
    columns: int
    order: int

    def apply(self, image: Array) -> Array:
        flat, step = image.reshape(-1), self._step(image)
        result = np.empty_like(flat)
        if self.order == 1:
            np.subtract(flat[step:], flat[:-step], out=result[:-step])
        else:
            rises = flat[step:] - flat[:-step]
            np.subtract(rises[step:], rises[:-step], out=result[step:-step])
        return self._clear_border(result.reshape(image.shape))[None]

    def adjoint(self, coefficients: Array) -> Array:
        return self._scatter(coefficients[0], (0, -1, 1) if self.order == 1 else (1, -2, 1))

    def diagonal(self, weight: Array) -> Array:
        """Of BᵀWB."""
        return self._scatter(weight, (0, 1, 1) if self.order == 1 else (1, 4, 1))

    def spectrum(self, shape: Shape) -> Array:
        """In `dctn`'s order, and away from the border. A diagonal needs its mirror image added."""
        down, across = (np.pi * np.arange(side, dtype=np.float32) / side for side in shape)
        angles = self.rows * down[:, None] if self.rows else 0
        angles = angles + self.columns * across if self.columns else angles
        return np.broadcast_to((2 - 2 * np.cos(angles)) ** self.order, shape)

    def _scatter(self, values: Array, taps: tuple[int, int, int]) -> Array:
        flat, step = self._clear_border(values.copy()).reshape(-1), self._step(values)
        result = taps[1] * flat
        result[step:] += flat[:-step]
        if taps[0]:
            result[:-step] += flat[step:]
        return result.reshape(values.shape)

    def _step(self, image: Array) -> int:
        return max(self.rows * image.shape[1] + self.columns, 1)

    def _clear_border(self, values: Array) -> Array:
        for sign in (1, -1)[: self.order]:
            if self.rows:
                values[-1 if sign > 0 else 0] = 0
            if self.columns:
                values[:, -1 if sign * self.columns > 0 else 0] = 0
        return values


class Pixels:
    """`precision` is 1 over each pixel's noise variance, and 0 where it was not scanned.

    The noise of neighbours on a scan line has `line_correlation`, as in a first-order
    autoregression. It starts afresh wherever `joined` is false, as after an unscanned pixel.
    """

    def __init__(
        self, values: Array, precision: Array, line_correlation: float, joined: Array
    ) -> None:
        self.values, self.precision, root = values, precision, np.sqrt(precision)
        links = (line_correlation * joined[:, 1:]).astype(values.dtype)
        # Σ⁻¹ = WᵀW, where W takes from each pixel what its left neighbour's noise predicts.
        self._own = root.copy()
        self._own[:, 1:] /= np.sqrt(1 - links**2)
        self._left = -links / np.sqrt(1 - links**2) * root[:, :-1]
        self._diagonal = self._own**2
        self._diagonal[:, :-1] += self._left**2
        self._coupling = self._own[:, 1:] * self._left if line_correlation else None
        self.projected = self.normal(values)

    def normal(self, image: Array) -> Array:
        product = self._diagonal * image
        if self._coupling is not None:
            product[:, 1:] += self._coupling * image[:, :-1]
            product[:, :-1] += self._coupling * image[:, 1:]
        return product

    def perturbation(self, rng: np.random.Generator) -> Array:
        signs = white(rng, self.values)
        result = self._own * signs
        result[:, :-1] += self._left * signs[:, 1:]
        return result

    def misfit(self, image: Array) -> float:
        residual = self.values - image
        return float(np.sum(residual * self.normal(residual), dtype=np.float64))

    def preconditioner(self, potentials: Sequence[Potential], weights: Weights) -> Map:
        """Jacobi's, and a low-pass filter for the smooth images that it is slow to correct.

        Those are held by the data's local mean precision, up to the frequency at which the prior
        typically takes over. The filter leaves alone the pixels that their own data hold.
        """
        inverse = 1 / self.diagonal(potentials, weights)
        held = window(self.normal(np.ones_like(inverse)), 5) + 1e-3 / inverse.mean()
        reach = (1 - self._diagonal * inverse) / np.sqrt(held)
        if np.median((reach**2 / inverse)[SAMPLED]) < LEAST_LIFT:
            return lambda residual: inverse * residual
        rows, columns = inverse.shape
        size = fft.next_fast_len(rows, real=True), fft.next_fast_len(columns, real=True)
        prior = sum(
            np.median((weight / held)[SAMPLED]) * potential.operator.spectrum(size)
            for potential, weight in zip(potentials, weights, strict=True)
        )
        response = np.asarray(1 / (1 + prior), inverse.dtype)

        def apply(residual: Array) -> Array:
            spectrum = fft.dctn(reach * residual, s=size, norm="ortho", overwrite_x=True)
            spectrum *= response
            smooth = fft.idctn(spectrum, norm="ortho", overwrite_x=True)[:rows, :columns]
            return inverse * residual + reach * smooth

        return apply

    def diagonal(self, potentials: Sequence[Potential], weights: Weights) -> Array:
        """Of the posterior's precision matrix."""
        total = self._diagonal.copy()
        for potential, weight in zip(potentials, weights, strict=True):
            assert isinstance(potential.operator, Along)
            everywhere = np.broadcast_to(np.asarray(weight, total.dtype), total.shape)
            total += potential.operator.diagonal(everywhere)
        return total


def segment_gains(variance: Array, noise_variance: float, segment: Array) -> Array:
    """The information, in nats, in scanning each segment. `segment` numbers each pixel's."""
    return np.bincount(segment.ravel(), information_gain(variance, noise_variance).ravel())

"""Matrix-free linear maps from an image to groups of coefficients.

A complex image counts as twice as many real numbers, so that maps which are linear over the reals
alone, such as taking the imaginary part, need no special case.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.linalg import LinearOperator

Array = NDArray[Any]
Map = Callable[[Array], Array]
Shape = tuple[int, ...]


def reals(array: Array) -> Array:
    """The array as one vector of real numbers, without a copy where it is contiguous."""
    return np.ascontiguousarray(array).reshape(-1).view(array.real.dtype)


def shaped(vector: Array, like: Array) -> Array:
    """The inverse of `reals`."""
    return np.ascontiguousarray(vector, like.real.dtype).view(like.dtype).reshape(like.shape)


def symmetric_operator(apply: Map, like: Array) -> LinearOperator:
    """A self-adjoint map of images, as SciPy's operator on their real numbers."""
    size = reals(like).size

    def product(vector: Array) -> Array:
        return reals(apply(shaped(vector, like)))

    return LinearOperator((size, size), product, product, dtype=like.real.dtype)


def white(rng: np.random.Generator, like: Array) -> Array:
    """Random signs in every real number: unit covariance, at a tenth of the cost of normals."""
    size = reals(like).size
    signs = np.unpackbits(np.frombuffer(rng.bytes(-(-size // 8)), np.uint8), count=size)
    return shaped(2 * signs.view(np.int8) - 1, like)


def squares(coefficients: Array) -> Array:
    """The squared length of each group, whose members lie along the first axis."""
    return (np.abs(coefficients) ** 2).sum(axis=0)


class Operator(ABC):
    """Takes an image (H, W) to coefficients (members of a group, H, W)."""

    @abstractmethod
    def apply(self, image: Array) -> Array: ...

    @abstractmethod
    def adjoint(self, coefficients: Array) -> Array: ...

    def spectrum(self, shape: Shape) -> Array | float:
        """The eigenvalues of BᵀB, or of a circulant near it, in the order of `fft2`."""
        return 1.0


class Identity(Operator):
    def apply(self, image: Array) -> Array:
        return image[None].copy()

    def adjoint(self, coefficients: Array) -> Array:
        return coefficients[0].copy()


class Differences(Operator):
    """Each pixel's step to its next neighbours. Both axes in a group give isotropic variation.

    Unless `periodic`, the step over the border is zero and the spectrum is in `dctn`'s order.
    """

    def __init__(self, axes: Shape = (0, 1), *, periodic: bool = True) -> None:
        self.axes = axes
        self.periodic = periodic

    def apply(self, image: Array) -> Array:
        steps = np.empty((len(self.axes), *image.shape), image.dtype)
        flat = image.reshape(-1)
        for axis, step in zip(self.axes, steps, strict=True):
            # One pass over the flat image is far faster than row by row. The border is set after.
            stride = len(image[0]) if axis == 0 else 1
            np.subtract(flat[stride:], flat[:-stride], out=step.reshape(-1)[:-stride])
            lines = image.swapaxes(0, axis)
            step.swapaxes(0, axis)[-1] = lines[0] - lines[-1] if self.periodic else 0
        return steps

    def adjoint(self, coefficients: Array) -> Array:
        image = np.zeros(coefficients.shape[1:], coefficients.dtype)
        flat = image.reshape(-1)
        for axis, step in zip(self.axes, coefficients, strict=True):
            stride = len(image[0]) if axis == 0 else 1
            image -= step
            flat[stride:] += step.reshape(-1)[:-stride]
            lines, border = image.swapaxes(0, axis), step.swapaxes(0, axis)[-1]
            if axis == 1:  # the flat pass carried each row's last step into the next row
                lines[0, 1:] -= border[:-1]
            lines[0 if self.periodic else -1] += border
        return image

    def spectrum(self, shape: Shape) -> Array:
        turn = 2 * np.pi if self.periodic else np.pi
        total = np.zeros(shape, np.float32)
        for axis in self.axes:
            angles = turn * np.arange(shape[axis]) / shape[axis]
            total.swapaxes(axis, 1)[:] += 2 - 2 * np.cos(angles)
        return total


class ImaginarySteps(Operator):
    """The differences of that part of an image which lies across an expected phase.

    A potential on the part itself would outweigh the image's own by thousands at low frequencies,
    and conjugate gradients would stall wherever the phase varies.
    """

    def __init__(self, phase: Array) -> None:
        self.turn = np.cos(phase) + 1j * np.sin(phase)
        self._back, self._across, self._steps = self.turn.conj(), 1j * self.turn, Differences()

    def apply(self, image: Array) -> Array:
        return self._steps.apply(np.ascontiguousarray((image * self._back).imag))

    def adjoint(self, coefficients: Array) -> Array:
        return self._across * self._steps.adjoint(coefficients)

    def spectrum(self, shape: Shape) -> Array:
        """BᵀBu ≈ DᵀD(u − turn² ū)/2. The second term, which ties k to −k, is left out."""
        return self._steps.spectrum(shape) / 2

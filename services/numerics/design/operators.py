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
type Map = Callable[[Array], Array]
type Shape = tuple[int, ...]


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


class Differences(Operator):
    """Each pixel's steps down and to the right, as one group. They wrap at the borders."""

    def apply(self, image: Array) -> Array:
        steps, flat = np.empty((2, *image.shape), image.dtype), image.reshape(-1)
        np.subtract(image[1:], image[:-1], out=steps[0, :-1])
        steps[0, -1] = image[0] - image[-1]
        # One pass over the flat image is far faster than row by row. The border is set after.
        np.subtract(flat[1:], flat[:-1], out=steps[1].reshape(-1)[:-1])
        steps[1, :, -1] = image[:, 0] - image[:, -1]
        return steps

    def adjoint(self, coefficients: Array) -> Array:
        down, right = np.ascontiguousarray(coefficients)
        image = np.empty_like(right)
        np.subtract(right.reshape(-1)[:-1], right.reshape(-1)[1:], out=image.reshape(-1)[1:])
        image[:, 0] = right[:, -1] - right[:, 0]
        image -= down
        image[1:] += down[:-1]
        image[0] += down[-1]
        return image

    def spectrum(self, shape: Shape) -> Array:
        down, right = (2 - 2 * np.cos(2 * np.pi * np.fft.fftfreq(side)) for side in shape)
        return np.add.outer(down, right, dtype=np.float32)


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

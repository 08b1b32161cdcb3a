"""Haar's orthonormal wavelets, for images of any size."""

import math

import numpy as np

from services.numerics.design.operators import Array, Operator, Shape

ROOT_HALF = math.sqrt(0.5)


class Wavelets(Operator):
    """The details at every level. The coarsest averages are set to zero, so they stay free."""

    def __init__(self, levels: int = 3) -> None:
        self.levels = levels

    def apply(self, image: Array) -> Array:
        pyramid, (*corners, coarsest) = image.copy(), self._corners(image.shape)
        for corner in corners:
            pyramid[corner] = _split(_split(pyramid[corner]).T).T
        pyramid[coarsest] = 0
        return pyramid[None]

    def adjoint(self, coefficients: Array) -> Array:
        image = coefficients[0].copy()
        *corners, coarsest = self._corners(image.shape)
        image[coarsest] = 0
        for corner in reversed(corners):
            image[corner] = _merge(_merge(image[corner].T).T)
        return image

    def _corners(self, shape: Shape) -> list[tuple[slice, ...]]:
        sizes = (2**level for level in range(self.levels + 1))
        return [tuple(slice(-(-side // size)) for side in shape) for size in sizes]


def _split(rows: Array) -> Array:
    """Averages, then details. A row without a partner passes as an average."""
    pairs, halves = len(rows) // 2, np.empty_like(rows)
    even, odd = rows[: 2 * pairs : 2], rows[1::2]
    halves[:pairs] = (even + odd) * ROOT_HALF
    halves[pairs : len(rows) - pairs] = rows[2 * pairs :]
    halves[len(rows) - pairs :] = (even - odd) * ROOT_HALF
    return halves


def _merge(halves: Array) -> Array:
    pairs, rows = len(halves) // 2, np.empty_like(halves)
    averages, details = halves[:pairs], halves[len(halves) - pairs :]
    rows[: 2 * pairs : 2] = (averages + details) * ROOT_HALF
    rows[1::2] = (averages - details) * ROOT_HALF
    rows[2 * pairs :] = halves[pairs : len(halves) - pairs]
    return rows

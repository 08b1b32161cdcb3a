"""What a measurement that has not been made yet would tell, in nats."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from services.numerics.design.operators import Array

POOLED = 24  # values behind each moment


def information_gain(variance: Array, noise_variance: Array | float, *, parts: int = 1) -> Array:
    """½ log|I + Σ⁻¹X A⁻¹Xᴴ| for each measured value alone. A candidate scores their sum.

    The sum is exact where a candidate's values are uncorrelated, and an upper bound otherwise. It
    needs few samples, whereas the determinant of a sample covariance is limited by its rank.
    A complex value has two `parts`, which share `variance` and have `noise_variance` each.
    """
    return parts / 2 * np.log1p(variance / (parts * noise_variance))


def row_gains(samples: Array, noise_variance: float) -> Array:
    """The gain of each row of complex values, from samples (count, rows, length) of their errors.

    A row counts as a Markov chain. So from its values' own gains go what each shares with its
    neighbour, and what its real and imaginary parts share. Few samples borrow from neighbours.
    """
    window = 2 * (POOLED // (2 * len(samples))) + 1

    def moment(products: Array) -> Array:
        return uniform_filter1d(products.mean(axis=0), window, mode="wrap")

    variance = moment(np.abs(samples) ** 2)
    total = variance + 2 * noise_variance
    conjugates, following = samples.conj(), np.roll(samples, -1, axis=-1)
    shared = np.abs(moment(conjugates * following)) ** 2 / (total * np.roll(total, -1, axis=-1))
    lopsided = np.abs(moment(samples**2)) ** 2 / total**2
    # Pooled moments need not form a covariance, so a correlation can pass 1.
    overlap = np.log1p(-np.minimum(shared, 0.99)) + np.log1p(-np.minimum(lopsided, 0.99)) / 2
    return (information_gain(variance, noise_variance, parts=2) + overlap).sum(axis=-1)

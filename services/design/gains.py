"""What a measurement that has not been made yet would tell, in nats."""

import numpy as np

from services.design.operators import Array


def information_gain(variance: Array, noise_variance: Array | float, *, parts: int = 1) -> Array:
    """½ log|I + Σ⁻¹X A⁻¹Xᴴ| for each measured value alone. A candidate scores their sum.

    The sum is exact where a candidate's values are uncorrelated, and an upper bound otherwise. It
    needs few samples, whereas the determinant of a sample covariance is limited by its rank.
    A complex value has two `parts`, which share `variance` and have `noise_variance` each.
    """
    return parts / 2 * np.log1p(variance / (parts * noise_variance))

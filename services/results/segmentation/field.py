"""Spatial regularisation in 3D: a Markov random field, solved by mean-field iteration."""

import numpy as np
from scipy import ndimage

SURE = 6.0  # log-odds; no reading is so certain that its neighbours cannot overrule it
COUPLING = 6.0  # log-odds that unanimous neighbours add
ITERATIONS = 5


def regularise(log_odds: np.ndarray, depth: float) -> np.ndarray:
    """Which voxels are target, under a Potts prior whose weights fall off with distance.

    `depth` is a slice's thickness, in widths of a voxel.
    """
    own = np.clip(log_odds, -SURE, SURE)
    sigmas = 1 / depth, 1, 1
    belief = own.copy()
    for _ in range(ITERATIONS):
        belief /= 2
        np.tanh(belief, out=belief)  # 2p − 1
        ndimage.gaussian_filter(belief, sigmas, output=belief, truncate=2.5)
        belief *= COUPLING
        belief += own
    return (belief > 0) & np.isfinite(log_odds)

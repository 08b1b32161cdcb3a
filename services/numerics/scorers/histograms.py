"""The paper's features (section 5.2): a block's centre and its surround, as histograms."""

import numpy as np
from scipy import ndimage

from services.core.geometry import bin_mean

CELL_PX = 10  # a block is 3 × 3 cells
BINS = 16
RANGE = 3.0  # in units of the tissue's contrast, to either side of its mean


def window_features(grey: np.ndarray) -> np.ndarray:
    """For each cell, the features of the block around it. `grey` is in units of contrast."""
    rows, columns = (np.arange(side) // CELL_PX for side in grey.shape)
    shape = rows[-1] + 1, columns[-1] + 1
    centres = _counts(grey, rows[:, None] * shape[1] + columns).reshape(*shape, BINS)
    blocks = 9 * ndimage.uniform_filter(centres, (3, 3, 1), mode="reflect")
    return _features(centres, np.rint(blocks - centres))


def block_features(grey: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The features of each block of a strip, from its own pixels alone. Any size of block does."""
    columns = np.arange(grey.shape[1])
    block = edges.searchsorted(columns, "right") - 1
    across = (3 * (columns - edges[block] + 0.5) // np.diff(edges)[block]) == 1
    down = (3 * (np.arange(len(grey)) + 0.5) // len(grey)) == 1
    counts = _counts(grey, 2 * block + np.outer(down, across), 2 * int(block[-1]) + 2)
    return _features(counts[1::2], counts[::2])


def window_mean(pixels: np.ndarray) -> np.ndarray:
    """For each cell, the mean over the block around it."""
    return ndimage.uniform_filter(bin_mean(pixels, CELL_PX), 3)


def _counts(grey: np.ndarray, region: np.ndarray, regions: int = 0) -> np.ndarray:
    bins = np.clip((grey + RANGE) * (BINS / 2 / RANGE), 0, BINS - 1).astype(np.intp)
    length = max(regions, region.max() + 1) * BINS
    counts = np.bincount((region * BINS + bins).ravel(), minlength=length)
    return counts.reshape(-1, BINS).astype(np.float32)


def _features(*parts: np.ndarray) -> np.ndarray:
    """The square root gives every bin about the same counting noise, which suits an RBF kernel."""
    shares = [each / np.maximum(each.sum(-1, keepdims=True), 1) for each in parts]
    return np.sqrt(np.maximum(np.concatenate(shares, -1), 0))

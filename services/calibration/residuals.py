"""What is left of a fast scan once a slow scan of the same field has explained the specimen."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import signal

from services.core.errors import InvalidError
from services.core.geometry import Rect

BORDER = 4  # pixels: vendors draw a frame, and the beam settles at the start of a line
REACH = 2  # pixels of drift that a band's filter takes up, either way
BAND_ROWS = 48
SMALLEST_SIDE, LARGEST_SIDE = 64, 1024
MOST_UNEXPLAINED = 0.25  # structure left in the residual, against that which was explained
LEAST_CONTRAST = 0.01  # the specimen's variance, against the noise's


class Residuals(NamedTuple):
    level: np.ndarray
    """Each pixel's grey level without noise."""
    noise: np.ndarray
    clipped: np.ndarray


def residuals(fast: np.ndarray, slow: np.ndarray) -> Residuals:
    if fast.shape != slow.shape:
        raise InvalidError(f"the fast scan has shape {fast.shape}, and the slow one {slow.shape}")
    if min(fast.shape) < SMALLEST_SIDE:
        raise InvalidError(f"calibration needs at least {SMALLEST_SIDE} pixels a side")
    middle = Rect(*_middle(fast.shape[0]), *_middle(fast.shape[1]))
    fast, slow = (each[middle.area].astype(np.float64) for each in (fast, slow))
    if not _roughness(slow) < _roughness(fast):
        raise InvalidError("the slow scan is no smoother than the fast one; are they swapped?")
    fast, slow = _overlap(fast, slow)
    patches = sliding_window_view(slow - slow.mean(), (2 * REACH + 1, 2 * REACH + 1))
    fast = fast[REACH:-REACH, REACH:-REACH]
    # A slow frame takes seconds, so its drift changes from top to bottom.
    bands = np.array_split(np.arange(len(fast)), max(len(fast) // BAND_ROWS, 1))
    level = np.concatenate([_explained(fast[rows], patches[rows]) for rows in bands])
    noise = fast - level
    # Noise runs along lines, so what lines two apart share is the specimen's.
    if np.mean(noise[2:] * noise[:-2]) > MOST_UNEXPLAINED * level.var():
        raise InvalidError("the fast and the slow scan do not show the same field")
    if level.var() < LEAST_CONTRAST * noise.var():
        raise InvalidError("the scans share no contrast; choose a field with dark and bright parts")
    return Residuals(level, noise, at_extremes(fast))


def at_extremes(image: np.ndarray) -> np.ndarray:
    """Clipped pixels pile up on an image's own extremes, whatever the detector's range is."""
    return (image == image.min()) | (image == image.max())


def _middle(side: int) -> tuple[int, int]:
    margin = max(BORDER, (side - LARGEST_SIDE) // 2)
    return margin, side - margin


def _roughness(image: np.ndarray) -> float:
    return float(np.diff(image, axis=0).var() / max(image.var(), np.finfo(float).tiny))


def _overlap(fast: np.ndarray, slow: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The part that both show, after a whole-pixel shift of up to an eighth of the frame."""
    down, across = (side // 8 for side in fast.shape)
    centre = Rect(down, fast.shape[0] - down, across, fast.shape[1] - across)
    template = fast[centre.area] - fast[centre.area].mean()

    def sums(image: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return signal.correlate(image, weights, "valid", "fft")

    # Normalised cross-correlation (Lewis, 1995), so that a brighter part does not draw the peak.
    flat, ones = slow - slow.mean(), np.ones_like(template)
    spread = sums(flat**2, ones) - sums(flat, ones) ** 2 / ones.size
    match = sums(flat, template) / np.sqrt(np.maximum(spread, np.finfo(float).tiny))
    row, column = divmod(int(match.argmax()), match.shape[1])
    dy, dx = row - down, column - across
    height, width = fast.shape
    shared = Rect(max(-dy, 0), height - max(dy, 0), max(-dx, 0), width - max(dx, 0))
    return fast[shared.area], slow[shared.moved(dy, dx).area]


def _explained(fast: np.ndarray, patches: np.ndarray) -> np.ndarray:
    """The best linear filter of the slow scan takes up drift, lag, brightness and contrast."""
    terms = np.vstack([patches.transpose(2, 3, 0, 1).reshape(-1, fast.size), np.ones(fast.size)])
    # einsum, because a threaded BLAS takes 40 times as long over these products on busy cores.
    gram, moments = np.einsum("in,jn", terms, terms), np.einsum("in,n", terms, fast.ravel())
    return np.einsum("i,in", np.linalg.lstsq(gram, moments)[0], terms).reshape(fast.shape)

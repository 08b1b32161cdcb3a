"""Tells whether a cut has brought up a new face, by well-scanned windows of two slices.

Slices 5 nm apart differ by about a tenth of their detail, and in places by nothing, as a mill cuts
unevenly. So the windows are spread over the sector. The same face differs by nothing anywhere, once
its noise, its brightness and contrast, and a shift by any fraction of a pixel are allowed for.
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from services.core.canvas import Canvas
from services.core.geometry import Rect, bin_mean, bin_with
from services.numerics import bins
from services.numerics.registration import best_shift, busiest

WINDOWS, SIDE = 3, 128  # along each axis, and pixels
STEPS = 30  # in a standard deviation of the pixels
REACH_PX = 16
SQUARE = 4  # pixels a side
BLOCK = 4  # squares a side; blocks of this size err independently
FEWEST_BLOCKS = 12
LEAST_CHANGE = 0.015  # of the detail's variance
SURE = 3.0  # standard errors


class Sample(NamedTuple):
    windows: np.ndarray
    """One row of (top, bottom, a, b) each."""
    pixels: np.ndarray
    scans: np.ndarray


def sample(canvas: Canvas, windows: np.ndarray | None = None) -> Sample:
    """Left to itself, it takes the windows with the most well-scanned pixels."""
    if windows is None:
        windows = np.array(list(_best_windows(canvas)))
    rects = [Rect(*each) for each in windows.tolist()]
    scans = np.array([canvas.scans[rect.area] for rect in rects], np.uint16)
    pixels = np.array([canvas.image(rect) for rect in rects])
    if (lit := scans > 0).any():  # in bytes, as it is stored with every slice
        pixels = (pixels - pixels.mean(where=lit, dtype=float)) * lit
        pixels *= STEPS / (pixels.std(where=lit) or 1)
    return Sample(windows, np.clip(np.rint(pixels), -127, 127).astype(np.int8), scans)


def is_new_face(before: Sample, after: Sample) -> bool | None:
    """None if the two do not tell."""
    share, error = change(before, after)
    if share + SURE * error < LEAST_CHANGE:
        return False
    return True if share - SURE * error > LEAST_CHANGE else None


def change(before: Sample, after: Sample) -> tuple[float, float]:
    """The share of the detail's variance that is new, and its standard error."""
    if min(before.scans.shape[1:]) < 4 * SQUARE:
        return 0.0, np.inf
    shift = best_shift(_weighted(before), _weighted(after), REACH_PX)
    pixels, scans = (
        ndimage.shift(each, (0, *shift), order=0) if shift.any() else each for each in before[1:]
    )
    # Both get the same filters, so that neither adds a difference of its own.
    least = np.minimum(scans, after.scans)
    lit = ndimage.minimum_filter(least > least.max() // 4, (1, 3, 3), mode="constant")
    old, new = (
        np.vstack(list(map(_detail, each, lit, strict=True))) for each in (pixels, after.pixels)
    )
    usable = bin_with(np.logical_and, np.vstack(list(lit)), SQUARE)
    if np.count_nonzero(counted := bin_with(np.logical_or, usable, BLOCK)) < FEWEST_BLOCKS:
        return 0.0, np.inf
    slopes = np.array([_halves(np.roll(old, -2, axis) - np.roll(old, 2, axis)) for axis in (0, 1)])
    old, new = _halves(old), _halves(new)

    def by_block(both: np.ndarray) -> np.ndarray:
        return bin_with(np.add, both.prod(0) * usable, BLOCK)[counted].astype(float)

    details = by_block(old)
    if (detail := details.sum()) <= SURE * np.linalg.norm(details - details.mean()):
        return 0.0, np.inf
    gain = (old * new[::-1])[:, usable].sum() / 2 / detail
    left = new - gain * old
    fit = np.linalg.lstsq(slopes.mean(1)[:, usable].T, left.mean(0)[usable])[0]
    changes = by_block(left - np.tensordot(fit, slopes, 1))
    whole = max(gain**2 * detail + changes.sum(), 1e-30)
    return float(changes.sum() / whole), float(np.linalg.norm(changes - changes.mean()) / whole)


def _best_windows(canvas: Canvas) -> Iterator[Rect]:
    coarse = canvas.scans[::SQUARE, ::SQUARE][: len(canvas.scans) // SQUARE]
    coarse = coarse[:, : canvas.scans.shape[1] // SQUARE]
    is_good, side = 2 * coarse >= coarse.max(initial=0), SIDE // SQUARE
    counts = [min(max(length // side, 1), WINDOWS) for length in coarse.shape]
    height, width = (length // count for length, count in zip(coarse.shape, counts, strict=True))
    for row, column in product(*map(range, counts)):
        part = Rect(0, height, 0, width).moved(row * height, column * width)
        best = busiest(is_good[part.area], (side, side)).moved(part.top, part.a)
        yield Rect(*(SQUARE * edge for edge in best))


def _weighted(sample: Sample) -> np.ndarray:
    weights = np.sqrt(sample.scans, dtype=np.float32)
    means = np.average(sample.pixels, (1, 2), weights + 1e-9, keepdims=True)
    return (sample.pixels - means) * weights


def _detail(pixels: np.ndarray, lit: np.ndarray) -> np.ndarray:
    return (pixels - bins.local_mean(pixels.astype(np.float32), lit, 33)) * lit


def _halves(pixels: np.ndarray) -> np.ndarray:
    """Each square's mean on the even lines, and on the odd. The two share no noise."""
    is_odd = np.arange(len(pixels))[:, None] % 2
    return np.array([bin_mean(pixels * (is_odd == each), SQUARE) for each in (0, 1)])

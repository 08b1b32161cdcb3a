"""Finds where a rescan landed on what is already known of its slice, to the nearest pixel."""

from itertools import product

import numpy as np
from scipy import fft

from services.core.canvas import Canvas
from services.core.geometry import Rect

WINDOW = (256, 256)  # pixels; more adds time and no accuracy
FEWEST_PIXELS = 256
SURE = 4.0  # standard errors, which chance seldom reaches over a hundred candidate shifts


def busiest(lit: np.ndarray, shape: tuple[int, int]) -> Rect:
    """A window of at most this shape that holds many lit pixels; of equal ones, a central one."""
    height, width = min(shape[0], lit.shape[0]), min(shape[1], lit.shape[1])

    def starts(spare: int, side: int) -> list[int]:
        return [spare // 2, *range(0, spare, max(side // 2, 1)), spare] if spare else [0]

    corners = product(starts(lit.shape[0] - height, height), starts(lit.shape[1] - width, width))
    windows = [Rect(top, top + height, a, a + width) for top, a in corners]
    return max(windows, key=lambda window: np.count_nonzero(lit[window.area][::4, ::4]))


def find_shift(
    canvas: Canvas, aim: Rect, pixels: np.ndarray, mask: np.ndarray | None, reach: int
) -> tuple[int, int]:
    """The shift of least mean squared difference, or none if noise could explain its gain."""
    lit = np.ones(aim.shape, bool) if mask is None else mask
    window = busiest(lit & (canvas.scans[aim.area] > 0), WINDOW)
    known, seen = _surroundings(canvas, window.moved(aim.top, aim.a), reach)
    lit = lit[window.area]
    if np.count_nonzero(lit & seen[reach:-reach, reach:-reach]) < FEWEST_PIXELS:
        return 0, 0
    new = np.where(lit, pixels[window.area], 0).astype(np.float64)
    level = new.mean(where=lit)
    new, known = (new - level) * lit, (known - level) * seen
    size = [fft.next_fast_len(side, real=True) for side in known.shape]

    def correlate(moving: np.ndarray, fixed: np.ndarray) -> np.ndarray:
        spectrum = fft.rfft2(fixed, size) * fft.rfft2(moving, size).conj()
        return fft.irfft2(spectrum, size)[: 2 * reach + 1, : 2 * reach + 1]

    # A pixel times its neighbours on other scan lines is its square without the noise, which
    # would otherwise pull the match towards the areas that have had the most dose.
    neighbours = np.pad(known, ((1, 1), (0, 0)), "reflect")
    energy = known * (neighbours[:-2] + neighbours[2:]) / 2
    overlap = correlate(lit, seen).round()
    sums = correlate(new**2, seen) - 2 * correlate(new, known) + correlate(lit, energy)
    misfit = np.where(overlap >= overlap[reach, reach] / 2, sums / np.maximum(overlap, 1), np.inf)
    row, column = np.unravel_index(misfit.argmin(), misfit.shape)

    aimed = Rect.whole(lit.shape).moved(reach, reach)
    found = Rect.whole(lit.shape).moved(int(row), int(column))
    shared = lit & seen[found.area]
    noise = np.mean((new - known[found.area]) ** 2, where=shared)
    shift = found.top - aimed.top, found.a - aimed.a
    pairs = lit & np.roll(lit, shift, (0, 1))
    change = np.sum((new - np.roll(new, shift, (0, 1))) ** 2, where=pairs) / max(pairs.sum(), 1)
    error = 2 * np.sqrt(noise * change / overlap[row, column])
    return shift if misfit[reach, reach] - misfit[row, column] > SURE * error else (0, 0)


def _surroundings(canvas: Canvas, window: Rect, reach: int) -> tuple[np.ndarray, np.ndarray]:
    """The image as far as `reach` around the window, and where it has been scanned."""
    around = Rect(window.top - reach, window.bottom + reach, window.a - reach, window.b + reach)
    known, seen = np.zeros(around.shape), np.zeros(around.shape, bool)
    if inside := around.overlap(canvas.window):
        known[inside.within(around).area] = canvas.image(inside)
        seen[inside.within(around).area] = canvas.scans[inside.area] > 0
    return known, seen

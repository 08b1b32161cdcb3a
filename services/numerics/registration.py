"""Finds where a rescan landed on what is already known of its slice, to the nearest pixel."""

from itertools import product

import numpy as np
from scipy import fft, ndimage

from services.core.canvas import Canvas
from services.core.geometry import Rect

WINDOW = (256, 256)  # pixels; more adds time and no accuracy
FEWEST_PIXELS = 256
SURE = 1.0  # standard errors; any more, and a faint rescan is left where it was aimed
SURE_MATCH = 4.5  # which chance seldom reaches over a hundred candidate shifts
SEARCHED_PX = 32  # beyond the drift that is allowed for
SURE_AFAR = 6.0  # the same for thousands of them
POOR_FIT = 0.4  # the share of a rescan's contrast that the image shows at its place

type Shift = tuple[int, int]


def busiest(lit: np.ndarray, shape: tuple[int, int]) -> Rect:
    """A window of at most this shape that holds many lit pixels; of equal ones, a central one."""
    height, width = min(shape[0], lit.shape[0]), min(shape[1], lit.shape[1])

    def starts(spare: int, side: int) -> list[int]:
        return [spare // 2, *range(0, spare, max(side // 2, 1)), spare] if spare else [0]

    corners = product(starts(lit.shape[0] - height, height), starts(lit.shape[1] - width, width))
    windows = [Rect(top, top + height, a, a + width) for top, a in corners]
    coarse = lit[::4, ::4].copy()
    return max(
        windows, key=lambda each: np.count_nonzero(coarse[Rect(*(e // 4 for e in each)).area])
    )


def best_shift(before: np.ndarray, after: np.ndarray, reach: int) -> np.ndarray:
    """The rows and columns by which a centred image has moved. A stack of them moves as one."""
    height, width = shape = after.shape[-2:]
    spectra = fft.rfft2(after) * fft.rfft2(before).conj()
    match = fft.irfft2(spectra.reshape(-1, *spectra.shape[-2:]).sum(0), shape)
    steps = np.arange(-reach, reach + 1)
    near = match[np.ix_(steps % height, steps % width)]
    return steps[list(np.unravel_index(near.argmax(), near.shape))]


def find_shift(
    canvas: Canvas, aim: Rect, pixels: np.ndarray, mask: np.ndarray | None, reach: int
) -> Shift:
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

    of_new, of_squares, of_lit = (fft.rfft2(each, size).conj() for each in (new, new**2, lit))
    of_known, of_energy, of_seen = (fft.rfft2(each, size) for each in (known, _energy(known), seen))
    overlap = _by_shift(of_lit * of_seen, size, reach).round()
    sums = _by_shift(of_squares * of_seen - 2 * of_new * of_known + of_lit * of_energy, size, reach)
    misfit = np.where(overlap >= overlap[reach, reach] / 2, sums / np.maximum(overlap, 1), np.inf)
    row, column = np.unravel_index(misfit.argmin(), misfit.shape)

    aimed = Rect.whole(lit.shape).moved(reach, reach)
    found = Rect.whole(lit.shape).moved(int(row), int(column))
    shared = lit & seen[found.area]
    old = _centred(known[found.area], shared)
    if np.vdot(new, old) <= SURE_MATCH * np.linalg.norm(new * old):  # they share no structure
        return 0, 0
    noise = np.mean((new - known[found.area]) ** 2, where=shared)
    shift = found.top - aimed.top, found.a - aimed.a
    pairs = lit & np.roll(lit, shift, (0, 1))
    change = np.sum((new - np.roll(new, shift, (0, 1))) ** 2, where=pairs) / max(pairs.sum(), 1)
    error = 2 * np.sqrt(noise * change / overlap[row, column])
    return shift if misfit[reach, reach] - misfit[row, column] > SURE * error else (0, 0)


def locate(
    canvas: Canvas, aim: Rect, pixels: np.ndarray, mask: np.ndarray | None, drift_px: int
) -> Shift | None:
    """Where a rescan landed, even far beyond `drift_px`. None if it surely fits nowhere near.

    It needs no particular brightness, and stays within `drift_px` unless the evidence is strong.
    """
    lit = np.ones(aim.shape, bool) if mask is None else mask
    if np.count_nonzero(shared := lit & (canvas.scans[aim.area] > 0)) < FEWEST_PIXELS:
        return 0, 0
    window, reach = busiest(shared, WINDOW), drift_px + SEARCHED_PX
    place, pixels = window.moved(aim.top, aim.a), pixels[window.area]
    near = find_shift(canvas, place, pixels, lit[window.area], drift_px) if drift_px else (0, 0)
    if (count := np.count_nonzero(lit := shared[window.area])) < FEWEST_PIXELS:
        return near
    known, seen = _surroundings(canvas, place, reach)
    new = _centred(pixels, lit)
    if not (unit := np.abs(new).max()):
        return near
    new, known = (new / unit).astype("f4"), (_centred(known, seen) / unit).astype("f4")
    size = [fft.next_fast_len(side, real=True) for side in known.shape]
    of_new, of_lit, of_known, of_energy = (
        fft.rfft2(each, size) for each in (new, lit.astype("f4"), known, _energy(known))
    )
    match, total, energy = (
        _by_shift(fixed * moving.conj(), size, reach)
        for moving, fixed in ((of_new, of_known), (of_lit, of_known), (of_lit, of_energy))
    )
    misfit = energy - total**2 / count - 2 * match
    here = reach + near[0], reach + near[1]
    row, column = divmod(int(misfit.argmin()), misfit.shape[1])

    def noise_at(top: int, a: int) -> float:
        """A pixel's variance, and more where neighbours along a line share their noise."""
        left = _centred(known[Rect.whole(lit.shape).moved(top, a).area] - new, lit)
        squares = float(np.vdot(left, left)) or 1e-30
        shared = min(max(float(np.vdot(left[:, 1:], left[:, :-1])) / squares, 0), 0.95)
        return squares / count * (1 + shared) / (1 - shared)

    if (row, column) != here:
        moved = ndimage.shift(new, (row - here[0], column - here[1]), order=0)
        change = 2 * float(np.vdot(new, new) - np.vdot(new, moved))
        gain = min(match[row, column] - match[here], (misfit[here] - misfit[row, column]) / 2)
        if gain > SURE_AFAR * (noise_at(row, column) * change) ** 0.5:
            return row - reach, column - reach
    lack = POOR_FIT * float(np.vdot(new[1:], new[:-1])) - match[here]
    is_misfit = lack > 0 and lack > SURE_AFAR * (noise_at(*here) * float(np.vdot(new, new))) ** 0.5
    return None if is_misfit else near


def _by_shift(spectrum: np.ndarray, size: list[int], reach: int) -> np.ndarray:
    """A correlation at each shift within reach. The other rows are not transformed back."""
    rows = fft.ifft(spectrum, axis=0)[: 2 * reach + 1]
    return fft.irfft(rows, size[1])[:, : 2 * reach + 1]


def _centred(values: np.ndarray, lit: np.ndarray) -> np.ndarray:
    kept = np.where(lit, values, 0)
    return (kept - kept.sum(dtype=np.float64) / np.count_nonzero(lit)) * lit


def _energy(known: np.ndarray) -> np.ndarray:
    """A pixel times its neighbours on other scan lines is its square without the noise, which
    would otherwise pull a match towards the areas that have had the most dose."""
    neighbours = np.pad(known, ((1, 1), (0, 0)), "reflect")
    return known * (neighbours[:-2] + neighbours[2:]) / 2


def _surroundings(canvas: Canvas, window: Rect, reach: int) -> tuple[np.ndarray, np.ndarray]:
    """The image as far as `reach` around the window, and where it has been scanned."""
    around = Rect(window.top - reach, window.bottom + reach, window.a - reach, window.b + reach)
    known, seen = np.zeros(around.shape), np.zeros(around.shape, bool)
    if inside := around.overlap(canvas.window):
        known[inside.within(around).area] = canvas.image(inside)
        seen[inside.within(around).area] = canvas.scans[inside.area] > 0
    return known, seen

"""The detector's noise, as far as one image can tell it."""

from dataclasses import dataclass

import numpy as np

from services.numerics.design.operators import Array

LEVELS = 6
FEWEST_PIXELS = 200  # for a figure of their own
FOURTH_DIFFERENCE = np.array([1, -4, 6, -4, 1])
MOST_RISE, MOST_DOUBTFUL_RISE = 12, 2  # in variance, over the commonest grey level's
LEAST_NORMALITY = 0.59  # (E|x|)² / E x² is 0.64 for normal noise, and less on edges
CLIP = 3.0  # standard deviations; more is taken for an edge
MOST_CORRELATION = 0.95


@dataclass(frozen=True)
class Noise:
    """One scan's variance at some grey levels, and its correlation along a scan line."""

    levels: Array
    variances: Array
    line_correlation: float = 0.0

    def variance(self, image: Array) -> Array:
        return np.interp(image, self.levels, self.variances)


def fit_noise(image: Array, scans: Array) -> Noise:
    """From differences down the columns, because scan lines share no noise."""
    # At a higher dose, the specimen's finest texture would pass for the noise of many scans.
    counted = (scans > 0) & (scans <= 2 * np.percentile(scans[scans > 0], 10))
    image = np.where(counted, image, 0).astype(np.float64)
    values, doses = image.T[counted.T], scans.T[counted.T]
    if values.size < FEWEST_PIXELS:
        return Noise(np.zeros(1), np.zeros(1))
    squares = np.diff(values, 4) ** 2 / np.convolve(1 / doses, FOURTH_DIFFERENCE**2, "valid")
    grey = np.convolve(values, np.ones(9) / 9, "same")[2:-2]
    varied = squares > 0  # a clipped area says nothing of the noise
    if varied.sum() < FEWEST_PIXELS:
        return Noise(np.zeros(1), np.zeros(1))
    squares, grey = squares[varied], grey[varied]
    low, high = np.percentile(grey, [1, 99])
    edges = np.linspace(low, high, LEVELS + 1)
    level = np.digitize(grey, edges[1:-1])
    counts = np.bincount(level)
    kept = np.flatnonzero(counts >= min(FEWEST_PIXELS, int(counts.max())))
    common = _typical(squares[level == counts.argmax()])
    return Noise(
        np.array([grey[level == each].mean() for each in kept]),
        np.array([_noise_part(squares[level == each], common) for each in kept]),
        _line_correlation(image, np.where(counted, scans, 0)),
    )


def _noise_part(squares: Array, common: float) -> float:
    """The greys between an object's and its ground's occur only on edges, which read as noise."""
    is_normal = np.sqrt(squares).mean() ** 2 >= LEAST_NORMALITY * squares.mean()
    return min(_typical(squares), common * (MOST_RISE if is_normal else MOST_DOUBTFUL_RISE))


def _typical(squares: Array) -> float:
    """Their mean, without the edges. A median alone would stick to a quantised image's steps."""
    level = float(squares.mean())
    for _ in range(8):
        level = float(squares[squares <= CLIP**2 * level].mean()) / 0.973  # a clipped normal's
    return level


def _line_correlation(image: Array, scans: Array) -> float:
    """Second differences of such noise hold (1 − ρ)(3 − ρ)/3 as much along a line as across."""
    middle = scans[1:-1, 1:-1]
    beside = scans[:-2, 1:-1], scans[2:, 1:-1], scans[1:-1, :-2], scans[1:-1, 2:]
    whole = np.logical_and.reduce([middle > 0, *(each == middle for each in beside)])
    if whole.sum() < max(FEWEST_PIXELS, np.count_nonzero(scans) / 2):
        return 0.0
    along = _typical((np.diff(image[1:-1], 2, axis=1) ** 2 * middle)[whole])
    across = _typical((np.diff(image[:, 1:-1], 2, axis=0) ** 2 * middle)[whole])
    return float(np.clip(2 - np.sqrt(1 + 3 * along / across), 0, MOST_CORRELATION)) if across else 0

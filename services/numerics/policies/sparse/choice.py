"""Whether a sector repays adapting, and which of its segments would tell the most."""

import math

import numpy as np
from scipy import ndimage

from services.core.canvas import Canvas
from services.core.geometry import Rect
from services.numerics.design.inference import Effort
from services.numerics.design.pixels import segment_gains
from services.numerics.design.pixels_noise import Noise, fit_noise
from services.numerics.design.pixels_posterior import LEAST_VARIANCE, Field, patches
from services.numerics.policies.sparse.segments import Segments

LEAST_UNEVENNESS = 1.35  # tissue reads under 1.1, and adapting began to pay near 1.25
POOLED_SAMPLES = 5  # of the survey, a side
HALO, EFFORT = 12, Effort(samples=2, steps=2)
# Equal gains leave equal variances, whereas the squared error is least when they are less even.
SCALE_POWER = 0.8
LEVEL_DECAY = 0.3  # what is left of a pixel's variance once the level below its own is scanned


def unevenness(segments: Segments, image: np.ndarray) -> float:
    """The lattice's squared error over that of the best spread of as many pixels, by the survey.

    The error at a place goes as its roughness over the density of pixels there. So it is least
    with a density that goes as the root of the roughness. Noise counts as even roughness.
    """
    survey = image[np.ix_(*(each == 0 for each in segments.axis_levels))].astype(np.float64)
    if min(survey.shape) < 2 * POOLED_SAMPLES:
        return 1.0
    rough = np.diff(survey[:, 1:-1], 2, axis=0) ** 2
    if segments.dotted:
        rough += np.diff(survey[1:-1], 2, axis=1) ** 2
    across = max(POOLED_SAMPLES, survey.shape[1] // segments.per_row)
    rough = np.maximum(ndimage.uniform_filter(rough, (POOLED_SAMPLES, across)), 0)
    return float(rough.mean() / np.sqrt(rough).mean() ** 2) if rough.any() else 1.0


def most_informative(
    segments: Segments, canvas: Canvas, scans: int, level: int, pixels: int
) -> tuple[np.ndarray, float]:
    """A mask of at most so many unscanned pixels, and their information gain in bits.

    Segments above `level` are scored as if the levels between had been scanned with them.
    """
    variance, noise = _variances(canvas, scans)
    unscanned, numbers = canvas.scans == 0, segments.numbers()
    above = np.maximum(segments.levels() - level, 0)
    variance *= np.float32(LEVEL_DECAY) ** above
    gains = segment_gains(variance[unscanned], noise, numbers[unscanned])
    sizes = np.bincount(numbers[unscanned])
    left = np.flatnonzero(sizes)
    best = left[np.argsort(-gains[left] / sizes[left], kind="stable")]
    best = best[np.cumsum(sizes[best]) <= pixels]
    return np.isin(numbers, best, kind="table"), float(gains[best].sum()) / math.log(2)


def _variances(canvas: Canvas, scans: int) -> tuple[np.ndarray, float]:
    """The posterior's at each pixel, and that of the noise in scanning one."""
    image, sector = canvas.image(), Rect.whole(canvas.scans.shape)
    thinned = np.s_[:, :: 1 + 2 * (sector.pixels // 2**19)]  # odd, so as to meet every level
    # The quietest grey level's, since between pixels this far apart an edge reads as noise.
    quietest = fit_noise(image[thinned], canvas.scans[thinned]).variances.min() / scans
    floor = LEAST_VARIANCE * np.var(image, where=canvas.scans > 0, dtype=np.float64)
    noise_variance = float(max(quietest, floor)) or 1.0
    noise = Noise(np.zeros(1), np.array([noise_variance * scans]))
    variance = np.empty(sector.shape)
    for number, (core, around) in enumerate(patches(sector, HALO, sector)):
        seen = image[around.area], canvas.scans[around.area]
        field = Field(*seen, noise, noise_variance)
        field.solve(EFFORT.steps)
        field.sharpen(SCALE_POWER)
        drawn = field.variance(EFFORT, np.random.default_rng(number))
        variance[core.area] = drawn[core.within(around).area]
    return variance, noise_variance

"""The posterior of a scanned image, under a prior whose scale varies from place to place.

The prior is a scale mixture: Gaussian potentials on the differences along four directions, with
variances that the evidence sets in a window around each pixel. So it is sparse, in that edges get
large variances and flat areas small ones.
"""

import math
from functools import lru_cache

import numpy as np
from scipy import ndimage

from services.core.geometry import Rect, split_frame
from services.numerics.design.inference import Effort, draw
from services.numerics.design.model import Model, Precision
from services.numerics.design.operators import Array
from services.numerics.design.pixels import SAMPLED, Along, Pixels, window
from services.numerics.design.pixels_noise import Noise
from services.numerics.design.potentials import Gaussian

# A thin plate, with a little tension so that nothing overshoots in a gap.
BENDS = {Along(0, 1, 2): 1.0, Along(1, 0, 2): 1.0, Along(1, 1, 2): 0.25, Along(1, -1, 2): 0.25}
SLOPES = {Along(0, 1, 1): 0.05, Along(1, 0, 1): 0.05}
TERMS = BENDS | SLOPES

LEAST_VARIANCE, LEAST_SCALE = 1e-5, 1e-7  # of the image's variance; single precision's limits
# The slice's scale steadies a wide window's, and that a narrow one's. Each counts for this many
# well-determined values a pixel.
PULL, FAR_WEIGHT = 0.01, 0.15
FAR_PX, NEAR_PX = 15, 7
DENSITY_PX = 9
REACH_PX = 24  # from a scanned pixel; nothing is claimed further off
MOST_CROSSING_STEPS = 50
PATCH_SIDE = 384  # larger arrays fall out of the processor's cache


def widened(rect: Rect, halo: int, frame: Rect) -> Rect:
    top, a = max(rect.top - halo, frame.top), max(rect.a - halo, frame.a)
    return Rect(top, min(rect.bottom + halo, frame.bottom), a, min(rect.b + halo, frame.b))


def patches(area: Rect, halo: int, frame: Rect) -> list[tuple[Rect, Rect]]:
    """The parts of an area, each with its surroundings."""
    cores = (each.moved(area.top, area.a) for each in split_frame(*area.shape, 1, PATCH_SIDE))
    return [(core, widened(core, halo, frame)) for core in cores]


def determined(ratio: Array, line_correlation: float) -> Array:
    """How far its own measurement determines a pixel, from 0 to 1: diag(XᵀΣ⁻¹X A⁻¹).

    `ratio` is the prior's scale over the noise's variance. Where both are even, A is diagonal in
    the cosine basis. An estimate from samples costs a solve, and its noise upsets the scales.
    """
    return np.interp(np.sqrt(ratio), *_shares(line_correlation), left=0).astype(np.float32)


@lru_cache(8)
def _shares(rho: float) -> tuple[Array, list[float]]:
    roots = np.geomspace(1e-3, 1e2, 40)
    spectrum = sum(weight * term.spectrum((96, 96)) for term, weight in TERMS.items())
    noise = (1 - rho**2) / ((1 - rho) ** 2 + rho * Along(0, 1, 1).spectrum((96, 96)))
    return roots, [np.mean(each**2 / (each**2 + noise * spectrum)) for each in roots]


class Field:
    """The caller alternates `solve` with `rescale`. Some pixel must have been scanned.

    It works in units of the image's own spread, so the detector's gain and offset change nothing.
    `scale` is the prior's typical variance, where it is known from the rest of the slice.
    """

    def __init__(
        self, image: Array, scans: Array, noise: Noise, scale: float | None = None
    ) -> None:
        self._noise, self._scans = noise, scans
        lit = scans > 0
        self._offset = np.mean(image[lit], dtype=np.float64)
        self._unit = np.std(image[lit], dtype=np.float64) or np.float64(1e-15)
        self._values = (np.where(lit, image - self._offset, 0) / self._unit).astype(np.float32)
        self._joined = lit & (scans == np.roll(scans, 1, axis=1))
        distance, nearest = ndimage.distance_transform_edt(~lit, return_indices=True)
        self.within_reach = distance <= REACH_PX
        self._gap = float(np.percentile(np.minimum(distance[SAMPLED], REACH_PX / 2), 90))
        self._mean = ndimage.gaussian_filter(self._values[tuple(nearest)], max(self._gap / 2, 1))
        slopes = window(np.add(*(term.apply(self._mean)[0] ** 2 for term in SLOPES)), 5)
        usual = float(np.median(slopes[SAMPLED])) + 1e-6
        self._usual = float(np.clip(scale / self._unit**2, LEAST_SCALE, 1e3)) if scale else usual
        self._pull = PULL if scale else 1e-6
        self._scale = self._usual * (1 + slopes / usual) / 2
        self._shapes: dict[Along, Array] = {}
        self._crossing = min(math.ceil(self._gap**2 / 2), MOST_CROSSING_STEPS)
        self._pixels = self._measure()

    @property
    def mean(self) -> Array:
        return self._mean * self._unit + self._offset

    @property
    def scale(self) -> float:
        return float(np.median(self._scale) * self._unit**2)

    def solve(self, steps: int) -> None:
        """Update the mean by so many steps of conjugate gradients, and more across wide gaps."""
        precision = Precision(*self._model())
        self._mean = precision.solve(self._pixels.projected, steps + self._crossing, self._mean)

    def rescale(self) -> None:
        """MacKay's (1992) update, in windows: the prior's energy for each well-determined value."""
        density = window((self._scans > 0).astype(np.float32), DENSITY_PX) + 1e-3
        ratio = self._scale * self._pixels.precision / density
        count = determined(ratio, self._noise.line_correlation)
        squares = self._squares()
        energy = np.sum([each / self._shapes.get(t, 1) for t, each in squares.items()], axis=0)
        far = window(energy, FAR_PX) + self._pull * self._usual
        far /= window(count, FAR_PX) + self._pull
        far_weight = FAR_WEIGHT * density
        near = window(energy, NEAR_PX) + far_weight * far
        self._scale = np.maximum(near / (window(count, NEAR_PX) + far_weight), LEAST_SCALE)
        # An edge is rough across itself and smooth along itself.
        bends = {term: window(squares[term], 5) + 1e-9 for term in BENDS}
        typical = np.mean(list(bends.values()), axis=0)
        self._shapes = {term: np.sqrt(0.1 + 0.9 * each / typical) for term, each in bends.items()}
        self._pixels = self._measure()

    def sharpen(self, power: float) -> None:
        """A quicker update for design, which follows edges to within a pixel or two.

        It counts each scanned pixel as determined. `power` draws the scales towards the usual one.
        """
        energy = ndimage.gaussian_filter(sum(self._squares().values()), 0.6)
        count = window((self._scans > 0).astype(np.float32), math.ceil(1.4 * self._gap) + 1) + 1e-3
        self._scale = self._usual ** (1 - power) * (energy / count + LEAST_SCALE) ** power

    def variance(self, effort: Effort, rng: np.random.Generator) -> Array:
        """A pixel's variance given the others is known, so samples need only supply the rest."""
        model, weights = self._model()
        precision = Precision(model, weights)
        diagonal = self._pixels.diagonal(model.potentials, weights)
        drawn = draw(model, weights, Effort(effort.samples, effort.steps + self._crossing), rng)
        rest = np.mean([(each - precision.apply(each) / diagonal) ** 2 for each in drawn], axis=0)
        # That rest varies slowly, but for the scale and for how much is left to the neighbours.
        share = (1 - self._pixels.diagonal([], []) / diagonal) ** 2 * self._scale + 1e-20
        pooled = share * window(rest, NEAR_PX) / (window(share, NEAR_PX) + 1e-20)
        return (1 / diagonal + pooled) * self._unit**2

    def _measure(self) -> Pixels:
        variance = self._noise.variance(self.mean) / self._unit**2
        precision = self._scans / np.maximum(variance, LEAST_VARIANCE * np.maximum(self._scans, 1))
        correlation = self._noise.line_correlation
        return Pixels(self._values, precision.astype(np.float32), correlation, self._joined)

    def _model(self) -> tuple[Model, list[Array]]:
        weights = [w / (self._scale * self._shapes.get(term, 1)) for term, w in TERMS.items()]
        return Model(self._pixels, list(map(Gaussian, TERMS, weights, strict=True))), weights

    def _squares(self) -> dict[Along, Array]:
        return {term: weight * term.apply(self._mean)[0] ** 2 for term, weight in TERMS.items()}

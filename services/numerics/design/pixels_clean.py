"""The posterior mean and standard deviation of a whole slice, a patch at a time."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from services.core.geometry import Rect
from services.core.progress import Progress
from services.numerics.design.inference import Effort
from services.numerics.design.operators import Array
from services.numerics.design.pixels_noise import Noise, fit_noise
from services.numerics.design.pixels_posterior import Field, patches

HALO = 32  # pixels around a patch; beyond them, the data hardly move its mean
MOSAIC_CELLS, MOSAIC_SIDE = 3, 96
FIT_ROUNDS, ROUNDS, EFFORT = 5, 3, Effort(samples=4, steps=5)


@dataclass(frozen=True)
class Scales:
    """What the patches of a slice share, so that neighbours agree."""

    noise: Noise
    prior: float


def mosaic(read: Callable[[Rect], tuple[Array, Array]], frame: Rect) -> tuple[Array, Array]:
    """The image and scans of windows from all over the frame, side by side."""

    def spans(length: int) -> list[tuple[int, int]]:
        if length <= MOSAIC_CELLS * MOSAIC_SIDE:
            return [(0, length)]
        middles = (length * (2 * n + 1) // (2 * MOSAIC_CELLS) for n in range(MOSAIC_CELLS))
        return [(each - MOSAIC_SIDE // 2, each + MOSAIC_SIDE // 2) for each in middles]

    cells = [[read(Rect(*r, *c)) for c in spans(frame.b)] for r in spans(frame.bottom)]
    image, scans = (np.block([[cell[n] for cell in row] for row in cells]) for n in (0, 1))
    return image, scans


def fit_scales(image: Array, scans: Array) -> Scales | None:
    """None if nothing was scanned."""
    if not scans.any():
        return None
    field = Field(image, scans, noise := fit_noise(image, scans))
    for _ in range(FIT_ROUNDS):
        field.solve(EFFORT.steps)
        field.rescale()
    return Scales(noise, field.scale)


def reconstruct(
    image: Array,
    scans: Array,
    scales: Scales | None,
    wanted: Rect,
    progress: Progress = lambda _: None,
) -> tuple[Array, Array]:
    """The mean and the standard deviation over `wanted`; NaN far from any scanned pixel."""
    mean, sd = (np.full(wanted.shape, np.nan, np.float32) for _ in range(2))
    parts = patches(wanted, HALO, Rect.whole(image.shape))
    for done, (core, around) in enumerate(parts, 1):
        seen = image[around.area], scans[around.area]
        if seen[1].any() and (shared := scales or fit_scales(*seen)):
            field = Field(*seen, shared.noise, shared.prior)
            for _ in range(ROUNDS):
                field.solve(EFFORT.steps)
                field.rescale()
            field.solve(EFFORT.steps)
            variance = field.variance(EFFORT, np.random.default_rng(done))
            for whole, part in ((mean, field.mean), (sd, np.sqrt(variance))):
                known = np.where(field.within_reach, part, np.nan)
                whole[core.within(wanted).area] = known[core.within(around).area]
        progress(done / len(parts))
    return mean, sd

"""A rehearsal's way through a sample, and how much of the real run each stop stands for."""

import math
from dataclasses import dataclass

import numpy as np

from services.core.geometry import Rect
from services.numerics.stretches import SLICES_EACH, STRETCHES, stretches
from services.results.forecast.sample import Face, Sample

MOST_PIXELS = 2**24  # of all the stops together, which bounds a forecast's time


@dataclass(frozen=True)
class Stop:
    sample: Sample
    slice: int
    along: float
    """From 0 to 1, on the sample's diagonal."""
    shape: tuple[int, int]
    weight: float

    def face(self) -> Face:
        """A sample that is smaller than `shape` is mirrored out."""
        (_, height, width), (rows, columns) = self.sample.shape, self.shape
        part = Rect(0, min(rows, height), 0, min(columns, width))
        corner = int(self.along * (height - part.bottom)), int(self.along * (width - part.b))
        spare = (0, rows - part.bottom), (0, columns - part.b)
        face = self.sample.face(self.slice, part.moved(*corner))
        return Face(*(np.pad(each, spare, "symmetric") for each in face))


def route(sample: Sample, shape: tuple[int, int], slices: int) -> list[Stop]:
    """The first stop stands for the run's first slice alone, on which the policy is still finding
    the noise. One that follows a leap only lets it find its place again, and counts for nothing."""
    runs, pixels = stretches(sample.shape[0]), math.prod(shape)
    if len(runs) == 1 and math.prod(sample.shape[1:]) >= 2 * pixels:
        runs = [runs[0][:SLICES_EACH]] * STRETCHES  # few slices, but room for several places
    most = max(MOST_PIXELS // pixels, SLICES_EACH)
    if sum(map(len, runs)) > most:
        runs = [runs[len(runs) // 2][:most]]
    visits = [
        (slice, (number + 0.5) / len(runs), slice > run.start)
        for number, run in enumerate(runs)
        for slice in run[:slices]
    ]
    weights = [1 / len(visits)] * len(visits)
    if settled := sum(follows for *_, follows in visits):
        weights = [follows * (1 - 1 / slices) / settled for *_, follows in visits]
        weights[0] = 1 / slices
    return [
        Stop(sample, slice, along, shape, weight)
        for (slice, along, _), weight in zip(visits, weights, strict=True)
    ]

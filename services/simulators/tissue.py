"""What the simulator scans: a stack of slices, read a window at a time."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import product
from typing import Protocol

import numpy as np

from services.core.geometry import Rect


class Tissue(Protocol):
    def window(self, slice: int, rect: Rect) -> np.ndarray:
        """The true grey levels."""


class StackTissue:
    def __init__(self, images: Sequence[np.ndarray]) -> None:
        self._image = lru_cache(maxsize=1)(images.__getitem__)

    def window(self, slice: int, rect: Rect) -> np.ndarray:
        return self._image(slice)[rect.area]


BLOCK = 512  # pixels; the synthetic tissue is drawn and cached in blocks of this side
LATTICE = 115  # pixels between the sites that may hold an organelle
REACH = 80  # pixels; no organelle's half-axis is longer
SLICE_PX = 1.5  # a slice's thickness


class SyntheticTissue:
    """Endless 3D tissue: membranes, striped mitochondria (the targets) and vesicle clusters."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self._block = lru_cache(maxsize=64)(self._draw)

    def window(self, slice: int, rect: Rect) -> np.ndarray:
        return self._assemble(slice, rect)[0]

    def targets(self, slice: int, rect: Rect) -> np.ndarray:
        return self._assemble(slice, rect)[1] > 0

    def _assemble(self, slice: int, rect: Rect) -> np.ndarray:
        layers = np.empty((2, *rect.shape), np.uint8)
        rows = range(rect.top - rect.top % BLOCK, rect.bottom, BLOCK)
        for top, a in product(rows, range(rect.a - rect.a % BLOCK, rect.b, BLOCK)):
            block = Rect(top, top + BLOCK, a, a + BLOCK)
            if shared := block.overlap(rect):
                drawn = self._block(slice, block)
                layers[:, *shared.within(rect).area] = drawn[:, *shared.within(block).area]
        return layers

    def _draw(self, slice: int, block: Rect) -> np.ndarray:
        z = slice * SLICE_PX
        walls = [self._field(number, 0.045, z, block) for number in (0, 1)]
        grey = 160 + 14 * np.sign(walls[0]) + 7 * self._field(2, 0.3, z, block)
        grey -= 80 * np.exp(-((np.minimum(*np.abs(walls)) / 0.12) ** 2))
        target = np.zeros(block.shape, bool)
        vesicles = np.clip(self._field(3, 0.6, z, block), -1, 1)
        spans = ((z, z), (block.top, block.bottom), (block.a, block.b))
        near = [
            range(int(lo - REACH) // LATTICE, int(hi + REACH) // LATTICE + 1) for lo, hi in spans
        ]
        for site in product(*near):
            rng = np.random.default_rng([self.seed, *(np.array(site) % 2**32)])
            centre = (site + rng.random(3)) * LATTICE
            axes = np.linalg.qr(rng.standard_normal((3, 3)))[0]
            radii = rng.uniform((45, 26, 26), (REACH, 42, 42))
            row, column = centre[1:].astype(int)
            box = Rect(row - REACH, row + REACH, column - REACH, column + REACH).overlap(block)
            if box is None or abs(z - centre[0]) > radii[0]:
                continue
            y, x = np.ogrid[box.area]
            along = [
                a * (z - centre[0]) + b * (y - centre[1]) + c * (x - centre[2]) for a, b, c in axes
            ]
            radius = np.sqrt(sum((u / r) ** 2 for u, r in zip(along, radii, strict=True)))
            area, inside = box.within(block).area, radius < 1
            if rng.random() < 0.7:
                body = np.where(
                    radius > 0.92, 80, rng.uniform(105, 125) + 16 * np.sin(along[0] / 2)
                )
                grey[area] = np.where(inside, body, grey[area])
                target[area] |= inside
            else:
                grey[area] = np.where(inside & ~target[area], 130 + 35 * vesicles[area], grey[area])
        return np.stack([np.clip(grey, 0, 255), target]).astype(np.uint8)

    def _field(self, number: int, wavenumber: float, z: float, block: Rect) -> np.ndarray:
        """A smooth random field of unit variance: plane waves, summed by one matrix product."""
        rng, waves = np.random.default_rng([self.seed, number]), 48
        k = rng.standard_normal((3, waves))
        k *= wavenumber * rng.uniform(0.6, 1.4, waves) / np.linalg.norm(k, axis=0)
        phase = rng.uniform(0, 2 * np.pi, waves) + k[0] * z
        down = np.exp(1j * (np.outer(range(block.top, block.bottom), k[1]) + phase))
        across = np.exp(1j * np.outer(k[2], range(block.a, block.b)))
        return (down.astype("c8") @ across.astype("c8")).real * np.float32(np.sqrt(2 / waves))

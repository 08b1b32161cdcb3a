"""The segments of scan lines that a sector's questions are made of.

Pixels have levels, each about as populous as all the lower ones together. Level 0 is the survey,
and the lowest levels make up a regular lattice with the wanted share of the pixels. A segment is
the pixels of one level on a stretch of one row: dotted under masks, and solid without them.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Segments:
    shape: tuple[int, int]
    share: float
    dotted: bool
    per_row: int
    """Stretches."""

    @cached_property
    def axis_levels(self) -> tuple[np.ndarray, np.ndarray]:
        """Of each row and each column: 0 in the survey, 1 in the rest of the lattice, and so on."""
        rows, columns = self.shape
        if not self.dotted:
            return _levels(rows, 1 / self.share), np.zeros(columns, np.int8)
        pitch = 1 / math.sqrt(self.share)
        return _levels(rows, pitch), _levels(columns, pitch)

    @property
    def budget(self) -> int:
        """The lattice's pixels."""
        return math.prod(int(np.count_nonzero(each <= 1)) for each in self.axis_levels)

    def lattice(self, level: int = 1) -> np.ndarray:
        return np.logical_and.outer(*(each <= level for each in self.axis_levels))

    def levels(self) -> np.ndarray:
        finer = np.maximum.outer(*self.axis_levels)
        if not self.dotted:
            return finer
        # A square's centre is further from its corners than its sides are, so it comes first.
        return np.maximum(2 * finer - np.equal.outer(*self.axis_levels), 0)

    def numbers(self) -> np.ndarray:
        """Of each pixel's segment."""
        (rows, columns), levels = self.shape, self.levels()
        stretch = np.arange(columns, dtype=np.int32) * self.per_row // columns
        places = np.add.outer(np.arange(rows, dtype=np.int32) * self.per_row, stretch)
        return places * (int(levels.max()) + 1) + levels


def _levels(length: int, pitch: float) -> np.ndarray:
    finest = math.ceil(math.log2(2 * pitch))
    levels = np.full(length, finest, np.int8)
    for level in reversed(range(finest)):
        step = 2 * pitch / 2**level
        places = (np.arange(math.ceil(length / step)) * step + 1e-9).astype(int)
        levels[places[places < length]] = level
    return levels

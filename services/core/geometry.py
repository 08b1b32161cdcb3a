"""Rectangles of pixels, and grids over them."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np

SECTOR_SIDE = 2048  # a frame is acquired and read in sectors, so that memory does not grow with it


class HasEdges(Protocol):
    @property
    def top(self) -> int: ...
    @property
    def bottom(self) -> int: ...
    @property
    def a(self) -> int: ...
    @property
    def b(self) -> int: ...


class Rect(NamedTuple):
    """Rows [top, bottom) and columns [a, b)."""

    top: int
    bottom: int
    a: int
    b: int

    @classmethod
    def of(cls, thing: HasEdges) -> Rect:
        return cls(thing.top, thing.bottom, thing.a, thing.b)

    @classmethod
    def whole(cls, shape: tuple[int, ...]) -> Rect:
        return cls(0, shape[0], 0, shape[1])

    @classmethod
    def around(cls, mask: np.ndarray) -> Rect:
        """The bounding box of a mask that has at least one pixel set."""
        rows, columns = np.flatnonzero(mask.any(1)), np.flatnonzero(mask.any(0))
        return cls(int(rows[0]), int(rows[-1]) + 1, int(columns[0]), int(columns[-1]) + 1)

    def __str__(self) -> str:
        return f"rows [{self.top}, {self.bottom}) × columns [{self.a}, {self.b})"

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.b - self.a

    @property
    def pixels(self) -> int:
        return math.prod(self.shape)

    @property
    def area(self) -> tuple[slice, slice]:
        """An index into an array."""
        return slice(self.top, self.bottom), slice(self.a, self.b)

    def moved(self, rows: int, columns: int) -> Rect:
        return Rect(self.top + rows, self.bottom + rows, self.a + columns, self.b + columns)

    def within(self, outer: Rect) -> Rect:
        """The same pixels, counted from `outer`'s corner."""
        return self.moved(-outer.top, -outer.a)

    def overlap(self, other: Rect) -> Rect | None:
        top, bottom = max(self.top, other.top), min(self.bottom, other.bottom)
        a, b = max(self.a, other.a), min(self.b, other.b)
        return Rect(top, bottom, a, b) if top < bottom and a < b else None


def split_frame(height: int, width: int, grid: int, side: int | None = None) -> list[Rect]:
    """Near-equal sectors of up to about `side` or `SECTOR_SIDE`, in reading order, on the grid."""

    def edges(length: int) -> list[int]:
        step = grid * math.ceil(length / math.ceil(length / (side or SECTOR_SIDE)) / grid)
        return [*range(0, length, step), length]

    return [
        Rect(*rows, *columns)
        for rows in pairwise(edges(height))
        for columns in pairwise(edges(width))
    ]


def bin_mean(array: np.ndarray, cell: int) -> np.ndarray:
    """The float32 mean of each cell × cell block. A ragged edge is filled out by repeating it."""
    return bin_with(np.add, array.astype(np.float32, copy=False), cell) / np.float32(cell**2)


def bin_with(combine: np.ufunc, array: np.ndarray, cell: int) -> np.ndarray:
    if spare := [(0, -side % cell) for side in array.shape if any(np.mod(array.shape, cell))]:
        array = np.pad(array, spare, "edge")
    # Rows first and on their own: NumPy is slow at reducing short inner axes.
    rows = combine.reduce(array.reshape(-1, cell, array.shape[1]), axis=1, dtype=array.dtype)
    result = rows[:, ::cell].copy()
    for column in range(1, cell):
        combine(result, rows[:, column::cell], out=result)
    return result


def unbin(array: np.ndarray, cell: int, shape: tuple[int, ...]) -> np.ndarray:
    """Give each pixel of `shape` its cell's value."""
    if cell == 2 and array.dtype == bool:  # masks, for which repeating is slow
        wide = (array.view(np.uint8) * np.uint16(0x101)).astype(np.uint16, "C", copy=False)
        return wide.view(bool)[:, : shape[1]].repeat(cell, 0)[: shape[0]]
    return array.repeat(cell, 1)[:, : shape[1]].repeat(cell, 0)[: shape[0]]


def rectangles(cells: np.ndarray) -> Iterator[Rect]:
    """Disjoint rectangles that cover exactly the set cells: row runs, with equal ones stacked."""
    cuts = [0, *(np.flatnonzero((cells[1:] != cells[:-1]).any(1)) + 1).tolist(), len(cells)]
    tops: dict[tuple[int, int], int] = {}
    for top, _ in pairwise([*cuts, 0]):
        edges = np.flatnonzero(np.diff(cells[top : top + 1].ravel(), prepend=False, append=False))
        runs = list(zip(edges[::2].tolist(), edges[1::2].tolist(), strict=True))
        yield from (Rect(tops.pop(run), top, *run) for run in list(tops) if run not in runs)
        tops = dict.fromkeys(runs, top) | tops


def sampled(part: Rect, source: Rect, window: Rect, step: int) -> tuple[Rect, tuple[slice, slice]]:
    """For a picture of every `step`-th row and column of a window: the cells that `part` fills,
    and the index that takes their values from an array that covers `source`."""
    cells, own = Rect(*(-(-edge // step) for edge in part.within(window))), part.within(source)
    top, a = window.top + cells.top * step - source.top, window.a + cells.a * step - source.a
    return cells, np.s_[top : own.bottom : step, a : own.b : step]

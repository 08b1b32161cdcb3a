"""Between a sector's cells and the questions that the instrument can take."""

import math

import numpy as np

from dwellwise.wire.sessions import SessionSettings
from dwellwise.wire.targeted import Region
from services.core.geometry import Rect, bin_with, rectangles, unbin
from services.numerics import filters
from services.numerics.policies.base import Ask
from services.numerics.scorers.views import CELL


def grid_px(settings: SessionSettings) -> int:
    """Rectangles' edges lie on this grid."""
    return math.lcm(4, settings.instrument.alignment)


class Layout:
    """Maps hold one value per cell of `CELL` pixels."""

    def __init__(self, settings: SessionSettings, sector: Rect) -> None:
        self._sector, self._masks, self._grid_px = (
            sector,
            settings.instrument.masks,
            grid_px(settings),
        )
        self.grid = self._grid_px // CELL
        self.block_pixels = self._grid_px**2
        self.shape = (-(-sector.shape[0] // CELL), -(-sector.shape[1] // CELL))
        self.allowed = ~self._cells_of(settings.never)
        self.required = self._cells_of(settings.always) & self.allowed

    def lit(self) -> np.ndarray | None:
        return None if self.allowed.all() else unbin(self.allowed, CELL, self._sector.shape)

    def asks(self, cells: np.ndarray, k: int, scans: int) -> list[Ask]:
        """Scan exactly these cells. Without masks, they must follow the grid."""
        if scans <= 0 or not cells.any():
            return []
        if not self._masks:
            blocks = bin_with(np.logical_or, cells, self.grid)
            return [self.box(rect, k, scans) for rect in rectangles(blocks)]
        rect = self.box(_coarser(Rect.around(cells), self.grid), k, scans).rect
        mask = unbin(cells[self.area(rect)], CELL, rect.shape)
        return [Ask(rect, k, scans, None if mask.all() else mask)]

    def box(self, blocks: Rect, k: int, scans: int) -> Ask:
        rect = Rect(*(edge * self._grid_px for edge in blocks)).overlap(
            Rect.whole(self._sector.shape)
        )
        assert rect is not None
        return Ask(rect, k, scans)

    def blocks(self, pixels: int) -> int:
        return -(-pixels // self._grid_px)

    def in_cells(self, rect: Rect) -> Rect:
        return _coarser(rect, CELL)

    def area(self, rect: Rect) -> tuple[slice, slice]:
        return self.in_cells(rect).area

    def cells(self, ask: Ask) -> np.ndarray | bool:
        """Which cells of `area(ask.rect)` the ask lights."""
        return True if ask.mask is None else ask.mask[::CELL, ::CELL]

    def _cells_of(self, regions: list[Region]) -> np.ndarray:
        """Regions grow outward to the grid."""
        if not regions:
            return np.zeros(self.shape, bool)
        blocks = np.zeros(_coarser(Rect.whole(self.shape), self.grid).shape, bool)
        for region in regions:
            if part := Rect.of(region).overlap(self._sector):
                blocks[_coarser(part.within(self._sector), self._grid_px).area] = True
        return unbin(blocks, self.grid, self.shape)


def with_margin(p: np.ndarray, margin_px: int) -> np.ndarray:
    return filters.greatest(p, math.ceil(margin_px / CELL))


def _coarser(rect: Rect, cell: int) -> Rect:
    return Rect(rect.top // cell, -(-rect.bottom // cell), rect.a // cell, -(-rect.b // cell))

"""A sector as strips of blocks."""

import numpy as np

from dwellwise.wire.sessions import SessionSettings
from services.core.geometry import Rect
from services.numerics.policies.base import SERVER_S, Situation


def block_shape(settings: SessionSettings) -> tuple[int, int]:
    step = settings.instrument.alignment
    rows, columns = (max(round(s / step), 1) * step for s in (settings.strip_px, settings.block_px))
    return rows, columns


class Strips:
    """A remainder of under half a block joins the last block; a longer one is its own."""

    def __init__(self, settings: SessionSettings, sector: Rect) -> None:
        block, instrument = block_shape(settings), settings.instrument
        self.rows, self.columns = (
            np.append(np.arange(max(round(length / side), 1)) * side, length)
            for length, side in zip(sector.shape, block, strict=True)
        )
        self.shape = len(self.rows) - 1, len(self.columns) - 1
        block_scan_s = instrument.seconds(block[0] * block[1], 0)
        self.command_scans = (instrument.seconds(0, 1) + SERVER_S) / block_scan_s
        """What one question costs beyond its beam time, in scans of one block."""

    def rect(self, strip: int, a: int, b: int) -> Rect:
        """Blocks a to b of a strip, both included."""
        edges = *self.rows[strip : strip + 2], self.columns[a], self.columns[b + 1]
        return Rect(*map(int, edges))

    def blocks_of(self, rect: Rect) -> tuple[int, int]:
        a, stop = self.columns.searchsorted([rect.a, rect.b])
        return int(a), int(stop) - 1

    def blocks_under(self, rect: Rect) -> tuple[slice, slice]:
        """An index into an array with a value per block."""
        top, bottom = self.rows.searchsorted([rect.top, rect.bottom])
        a, b = self.blocks_of(rect)
        return slice(top, bottom), slice(a, b + 1)

    def doses(self, situation: Situation) -> np.ndarray:
        """The scans aimed at each block so far; drift would move those that the canvas counts."""
        doses = situation.state.get("doses", np.zeros(self.shape, int)).copy()
        for answer in situation.answers:
            doses[self.blocks_under(answer.ask.rect)] += answer.ask.scans
        return doses

    def highest(self, cells: np.ndarray, cell: int) -> np.ndarray:
        """The greatest value in each block, of a map with one value per `cell` pixels."""
        for axis, edges in enumerate((self.rows, self.columns)):
            # A cell that an edge cuts counts for the blocks on both sides of it.
            inner = np.maximum.reduceat(cells, edges[:-1] // cell, axis)
            cells = np.maximum(inner, cells.take((edges[1:] - 1) // cell, axis))
        return cells

    def spread(self, blocks: np.ndarray, cell: int) -> np.ndarray:
        """A map with one value per `cell` pixels, from one with a value per block."""
        rows, columns = (
            edges.searchsorted(np.arange(0, edges[-1], cell), "right") - 1
            for edges in (self.rows, self.columns)
        )
        return blocks[np.ix_(rows, columns)]

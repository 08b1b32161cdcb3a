"""Labels that can be painted over, a slice at a time."""

from collections import Counter
from collections.abc import Iterable, Iterator
from compression import zstd
from itertools import product

import numpy as np
from sqlalchemy import Select, delete, select
from sqlalchemy.orm import undefer

from dwellwise.wire.workflow import UNPAINTED
from models.labels import PaintRow
from models.specimens import SpecimenRow
from services.core.arrays import pack, unpack
from services.core.geometry import Rect, sampled
from services.platform.storage.database import Transaction
from services.platform.storage.store import Store, fetch
from services.specimens.labels import count_paint
from services.specimens.stacks import Specimens

BLOCK = 1024  # pixels a side. It is part of the stored form


class Paint:
    """One slice's, in compressed blocks, so that a stroke costs the same on a slice of any size."""

    def __init__(self, shape: tuple[int, ...], packed: bytes | None = None) -> None:
        self._frame, self._stored = Rect.whole(shape), unpack(packed) if packed else {}
        self.gained = Counter[str]()
        """The pixels of each kind that writes have added."""
        if (whole := self._stored.pop("paint", None)) is not None:  # as release 0.1.0 stored it
            self.write(self._frame, whole)
            self.gained.clear()

    def blocks(self, window: Rect | None = None) -> Iterator[Rect]:
        top, bottom, a, b = window or self._frame
        rows, columns = range(top - top % BLOCK, bottom, BLOCK), range(a - a % BLOCK, b, BLOCK)
        for top, a in product(rows, columns):
            yield Rect(top, min(top + BLOCK, self._frame.bottom), a, min(a + BLOCK, self._frame.b))

    def read(self, window: Rect, step: int = 1) -> np.ndarray:
        values = np.full(sampled(window, window, window, step)[0].shape, UNPAINTED, np.uint8)
        for block in self.blocks(window):
            if _name(block) in self._stored and (part := block.overlap(window)):
                cells, on_grid = sampled(part, block, window, step)
                values[cells.area] = self._pixels(block)[on_grid]
        return values

    def write(self, window: Rect, values: np.ndarray) -> None:
        for block in self.blocks(window):
            pixels, part = self._pixels(block).copy(), block.overlap(window)
            assert part
            self.gained.subtract(count_paint(pixels))
            pixels[part.within(block).area] = values[part.within(window).area]
            self.gained.update(count_paint(pixels))
            self._stored.pop(_name(block), None)
            if pixels.any():
                self._stored[_name(block)] = np.frombuffer(zstd.compress(pixels.data, 1), np.uint8)

    def packed(self) -> bytes:
        return pack(self._stored)

    def _pixels(self, block: Rect) -> np.ndarray:
        if (stored := self._stored.get(_name(block))) is None:
            return np.full(block.shape, UNPAINTED, np.uint8)
        return np.frombuffer(zstd.decompress(stored.data), np.uint8).reshape(block.shape)


def _name(block: Rect) -> str:
    return f"{block.top}_{block.a}"


class Paintings:
    def __init__(self, store: Store, specimens: Specimens) -> None:
        self._store, self._specimens = store, specimens

    def read(self, id: str, index: int, window: Rect, step: int = 1) -> np.ndarray:
        shape = self._specimens.shape(id, index)
        with self._store.db.read() as db:
            return Paint(shape, db.scalar(_packed(id, index))).read(window, step)

    def write(self, id: str, index: int, window: Rect, part: np.ndarray) -> None:
        """Paints outside the write lock, and again if anyone on any replica has painted since."""
        shape = self._specimens.shape(id, index)
        while True:
            with self._store.db.read() as db:
                old = db.get(PaintRow, (id, index), options=[undefer("*")])
            paint = Paint(shape, before := old.arrays if old else None)
            paint.write(window, part)
            row = _row(id, index, paint, old)
            with self._store.db.write() as db:
                fetch(db, SpecimenRow, id, lock=True)
                if db.scalar(_packed(id, index)) == before:
                    return _put(db, row)

    def replace(self, id: str, paints: Iterable[tuple[int, Paint]]) -> None:
        rows = [_row(id, index, each, None) for index, each in paints]
        with self._store.db.write() as db:
            fetch(db, SpecimenRow, id, lock=True)
            for row in rows:
                _put(db, row)


def _packed(id: str, index: int) -> Select[bytes]:
    return select(PaintRow.arrays).filter_by(specimen_id=id, slice=index)


def _row(id: str, index: int, paint: Paint, old: PaintRow | None) -> PaintRow:
    counts = {name: getattr(old, name, 0) + gained for name, gained in paint.gained.items()}
    return PaintRow(specimen_id=id, slice=index, arrays=paint.packed(), **counts)


def _put(db: Transaction, row: PaintRow) -> None:
    db.execute(delete(PaintRow).filter_by(specimen_id=row.specimen_id, slice=row.slice))
    if row.target_pixels or row.background_pixels:
        db.add(row)

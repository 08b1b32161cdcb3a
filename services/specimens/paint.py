"""Labels that can be painted over, a slice at a time."""

import threading
from collections.abc import Iterable

import numpy as np
from sqlalchemy import delete, select

from dwellwise.wire.workflow import UNPAINTED
from models.labels import PaintRow
from models.specimens import SpecimenRow
from services.core.arrays import pack, unpack
from services.core.geometry import Rect
from services.platform.storage.store import Store, fetch
from services.specimens.labels import count_paint
from services.specimens.stacks import Specimens


class Paintings:
    def __init__(self, store: Store, specimens: Specimens) -> None:
        self._store, self._specimens = store, specimens
        # Two windows of one slice must not undo each other, nor hold up a session's writes.
        self._lock = threading.RLock()

    def read(self, id: str, index: int) -> np.ndarray:
        shape = self._specimens.shape(id, index)
        with self._store.db.read() as db:
            packed = db.scalar(select(PaintRow.arrays).filter_by(specimen_id=id, slice=index))
        return unpack(packed)["paint"] if packed else np.full(shape, UNPAINTED, np.uint8)

    def write(self, id: str, index: int, window: Rect, part: np.ndarray) -> None:
        with self._lock:
            paint = self.read(id, index)
            paint[window.area] = part
            self.replace(id, [(index, paint)])

    def replace(self, id: str, paints: Iterable[tuple[int, np.ndarray]]) -> None:
        rows = [
            PaintRow(specimen_id=id, slice=index, arrays=pack({"paint": each}), **count_paint(each))
            for index, each in paints
        ]
        with self._lock, self._store.db.write() as db:
            fetch(db, SpecimenRow, id, lock=True)
            for row in rows:
                db.execute(delete(PaintRow).filter_by(specimen_id=id, slice=row.slice))
            db.add_all(row for row in rows if row.target_pixels or row.background_pixels)

"""Uploaded series, kept as one blob of centred k-space a slice."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sqlalchemy import select

from dwellwise import npy
from dwellwise.wire.kspace import SeriesInfo
from models.base import new_id
from models.mri import SeriesRow, SeriesSliceRow
from models.sessions import SessionRow
from services.core.errors import ConflictError, NotFoundError, TooLargeError
from services.mri.reading import Series
from services.platform.storage.database import Transaction
from services.platform.storage.store import Caller, Store, fetch
from services.sessions.states import OPEN

MOST_SLICES = 4096
MOST_BYTES = 2**32


class SeriesStore:
    def __init__(self, store: Store) -> None:
        self._store = store

    def add(self, caller: Caller, name: str, series: Series) -> SeriesInfo:
        """Keeps every slice, or on a refusal none."""
        size = len(series) * series.height * series.width * np.dtype(complex).itemsize
        if size > (most := min(self._store.room(), MOST_BYTES)) or len(series) > MOST_SLICES:
            raise TooLargeError(
                f"its {len(series)} slices take {size / 1e6:.0f} MB, and the limits are "
                f"{MOST_SLICES} slices and {most / 1e6:.0f} MB; send fewer slices"
            )
        id, blobs = new_id(), self._store.blobs
        shape = {"slices": len(series), "height": series.height, "width": series.width}
        described = shape | {"content": series.content, "notes": series.notes}
        row = SeriesRow(id=id, name=name, description=described, **vars(caller))
        with self._store.trash.filling(folder := f"series/{id}") as keep:
            keys = [blobs.put(folder, npy.dumps(kspace)) for kspace in series]
            with self._store.db.write() as db:
                keep(db)
                db.add(row)
                db.flush()
                db.add_all(
                    SeriesSliceRow(series_id=id, number=n, blob=k) for n, k in enumerate(keys)
                )
        return _describe(row)

    def info(self, id: str) -> SeriesInfo:
        with self._store.db.read() as db:
            return _describe(fetch(db, SeriesRow, id))

    def page(self, limit: int, offset: int) -> list[SeriesInfo]:
        query = select(SeriesRow).order_by(SeriesRow.created_at.desc())
        with self._store.db.read() as db:
            return [_describe(row) for row in db.scalars(query.limit(limit).offset(offset))]

    def kspace(self, id: str, number: int) -> np.ndarray:
        with self._store.db.read() as db:
            slices = fetch(db, SeriesRow, id).description["slices"]
            if (row := db.get(SeriesSliceRow, (id, number))) is None:
                raise NotFoundError(f"series {id!r} has slices 0 to {slices - 1}, and no {number}")
        return npy.loads(self._store.read(row.blob))

    def delete(self, id: str) -> None:
        scans_it = SessionRow.settings[("instrument", "series")].as_string() == id

        def check(db: Transaction) -> list[str]:
            fetch(db, SeriesRow, id, lock=True)
            if user := db.scalar(select(SessionRow.id).where(SessionRow.state.in_(OPEN), scans_it)):
                raise ConflictError(f"session {user} is scanning it; cancel that first")
            return [f"series/{id}"]

        self._store.trash.erase(check, lambda db: db.delete(fetch(db, SeriesRow, id)))


class StoredSeries(Sequence[np.ndarray]):
    """A series' slices, each fetched when it is asked for."""

    def __init__(self, series_store: SeriesStore, id: str) -> None:
        self._series_store, self._info = series_store, series_store.info(id)

    def __len__(self) -> int:
        return self._info.slices

    def __getitem__(self, index: Any) -> Any:
        return self._series_store.kspace(self._info.id, range(len(self))[index])


def _describe(row: SeriesRow) -> SeriesInfo:
    return SeriesInfo.model_validate(vars(row) | row.description)

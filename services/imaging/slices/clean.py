"""Stores reconstructed sectors. A slice has a clean view once all of its sectors are there."""

import numpy as np
from sqlalchemy import delete, func, select

from dwellwise import npy
from models.clean import CleanSectorRow
from models.imaging import SectorRow
from models.sessions import SessionRow
from services.core.errors import InvalidError, NotFoundError
from services.imaging.kind import IMAGE
from services.platform.storage.database import Transaction
from services.platform.storage.store import Store

RECONSTRUCTED = ("clean", "clean_sd")


def clean_slices(store: Store, id: str, only: int | None = None) -> list[int]:
    sectors = select(func.count()).select_from(SectorRow).filter_by(session_id=id).scalar_subquery()
    query = select(CleanSectorRow.slice).filter_by(session_id=id)
    query = query if only is None else query.filter_by(slice=only)
    with store.db.read() as db:
        IMAGE.fetch(db, id)
        return sorted(
            db.scalars(query.group_by(CleanSectorRow.slice).having(func.count() == sectors))
        )


def require_clean(store: Store, id: str, slice: int, until: int | None) -> None:
    if until is not None:
        raise InvalidError("a clean view is made from all of a slice's answers; leave `until` out")
    if not clean_slices(store, id, slice):
        raise _missing(id, slice)


def kept_sectors(store: Store, id: str, slice: int) -> set[int]:
    with store.db.read() as db:
        return set(db.scalars(select(CleanSectorRow.sector).filter_by(session_id=id, slice=slice)))


def clean_sector(store: Store, id: str, slice: int, sector: int, layer: str) -> np.ndarray:
    with store.db.read() as db:
        if (row := db.get(CleanSectorRow, (id, slice, sector))) is None:
            raise _missing(id, slice)
    return npy.loads(store.read(row.mean_blob if layer == "clean" else row.sd_blob))


def keep_sector(
    store: Store, id: str, slice: int, sector: int, mean: np.ndarray, sd: np.ndarray
) -> None:
    keys = [store.blobs.put(f"sessions/{id}/clean", npy.dumps(each)) for each in (mean, sd)]
    with store.db.write() as db:
        # Another job may have come first, or the session may have gone.
        is_wanted = db.get(SessionRow, id, with_for_update=True) is not None
        if is_wanted and db.get(CleanSectorRow, (id, slice, sector)) is None:
            place = {"session_id": id, "slice": slice, "sector": sector}
            db.add(CleanSectorRow(**place, mean_blob=keys[0], sd_blob=keys[1]))
            return
    for key in keys:
        store.blobs.delete(key)


def discard(store: Store, id: str) -> None:
    def check(db: Transaction) -> list[str]:
        IMAGE.fetch(db, id, lock=True)
        rows = db.scalars(select(CleanSectorRow).filter_by(session_id=id))
        return [key for row in rows for key in (row.mean_blob, row.sd_blob)]

    store.trash.erase(check, lambda db: db.execute(delete(CleanSectorRow).filter_by(session_id=id)))


def _missing(id: str, slice: int) -> NotFoundError:
    return NotFoundError(f"slice {slice} has no clean view; `dwellwise clean {id}` makes one")

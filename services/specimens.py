"""Uploaded image stacks and their masks."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from sqlalchemy import func, select

from dwellwise import npy
from dwellwise.wire.sessions import ENDED
from dwellwise.wire.specimens import SpecimenInfo, SpecimenRequest
from models.jobs import JobRow
from models.sessions import SessionRow
from models.specimens import PlaneRow, SpecimenRow
from services.arrays import parse_npy, require_finite
from services.errors import ConflictError, InvalidError, NotFoundError
from services.storage.database import Transaction
from services.storage.store import Caller, Store, fetch

Layer = Literal["image", "mask"]

MOST_LABELS = 65_536


class Specimens:
    def __init__(self, store: Store) -> None:
        self._store = store

    def create(self, caller: Caller, request: SpecimenRequest) -> SpecimenInfo:
        row = SpecimenRow(owner=caller.owner, group=caller.group, **request.model_dump())
        with self._store.db.write() as db:
            db.add(row)
        return self.info(row.id)

    def info(self, id: str) -> SpecimenInfo:
        with self._store.db.read() as db:
            return _describe(db, fetch(db, SpecimenRow, id))

    def page(self, limit: int, offset: int) -> list[SpecimenInfo]:
        query = select(SpecimenRow).order_by(SpecimenRow.created_at.desc())
        with self._store.db.read() as db:
            return [_describe(db, row) for row in db.scalars(query.limit(limit).offset(offset))]

    def shape(self, id: str, index: int) -> tuple[int, int]:
        """The shape that a slice's image and mask must have."""
        with self._store.db.read() as db:
            row = fetch(db, SpecimenRow, id)
        if not 0 <= index < row.slices:
            raise NotFoundError(f"the specimen has slices 0 to {row.slices - 1}, not {index}")
        return row.height, row.width

    def put(self, id: str, layer: Layer, index: int, body: bytes) -> None:
        what = f"the {layer} of slice {index}"
        plane = parse_npy(body, self.shape(id, index), what, kinds="biuf")
        require_finite(plane, what)
        labels = _labels_of(plane, what) if layer == "mask" else []
        key = self._store.blobs.put(f"specimens/{id}", body)
        with self._store.db.write() as db:
            fetch(db, SpecimenRow, id, lock=True)
            earlier = db.get(PlaneRow, (id, layer, index))
            if earlier is None:
                db.add(PlaneRow(specimen_id=id, layer=layer, slice=index, blob=key, labels=labels))
                return
        self._store.blobs.delete(key)
        if self._store.blobs.get(earlier.blob) != body:
            raise ConflictError(f"{what} is already stored with other values; make a new specimen")

    def get(self, id: str, layer: Layer, index: int) -> bytes:
        with self._store.db.read() as db:
            row = db.get(PlaneRow, (id, layer, index))
        if row is None:
            raise NotFoundError(f"specimen {id!r} has no {layer} for slice {index}")
        return self._store.blobs.get(row.blob)

    def images(self, id: str) -> Sequence[np.ndarray]:
        """Every slice's image, each read when it is indexed."""
        info = self.info(id)
        if info.images < info.slices:
            raise InvalidError(f"specimen {id} has only {info.images} of its {info.slices} images")
        return _Images(self, info)

    def labels(self, id: str) -> dict[int, list[int]]:
        """The values in each mask, by slice."""
        query = select(PlaneRow).filter_by(specimen_id=id, layer="mask").order_by(PlaneRow.slice)
        with self._store.db.read() as db:
            return {row.slice: row.labels for row in db.scalars(query)}

    def delete(self, id: str) -> None:
        scanning = select(SessionRow.id).where(
            SessionRow.state.not_in(ENDED),
            SessionRow.settings[("instrument", "specimen")].as_string() == id,
        )
        training = select(JobRow.id).where(
            JobRow.state.in_(("queued", "running")), JobRow.request["specimen"].as_string() == id
        )
        with self._store.db.write() as db:
            row = fetch(db, SpecimenRow, id, lock=True)
            for noun, query in (("session", scanning), ("job", training)):
                if user := db.scalar(query):
                    raise ConflictError(f"{noun} {user} is still using this specimen")
            db.delete(row)
        self._store.blobs.delete_folder(f"specimens/{id}")


class _Images(Sequence[np.ndarray]):
    def __init__(self, specimens: Specimens, info: SpecimenInfo) -> None:
        self._specimens, self._info = specimens, info

    def __len__(self) -> int:
        return self._info.slices

    def __getitem__(self, index: Any) -> Any:
        return npy.loads(self._specimens.get(self._info.id, "image", range(len(self))[index]))


def _labels_of(mask: np.ndarray, what: str) -> list[int]:
    values = np.unique(mask)
    if values.size > MOST_LABELS or (values % 1).any():
        raise InvalidError(f"{what} must hold whole-number labels, at most {MOST_LABELS} of them")
    return [int(value) for value in values]


def _describe(db: Transaction, row: SpecimenRow) -> SpecimenInfo:
    query = select(PlaneRow.layer, func.count()).filter_by(specimen_id=row.id)
    held = {f"{layer}s": count for layer, count in db.execute(query.group_by(PlaneRow.layer))}
    return SpecimenInfo.model_validate({"images": 0, "masks": 0} | vars(row) | held)

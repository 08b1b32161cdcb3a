"""Uploaded image stacks and their masks."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from sqlalchemy import ColumnElement, Select, delete, exists, func, select

from dwellwise import npy
from dwellwise.wire.base import MAX_SLICES
from dwellwise.wire.sessions import ENDED
from dwellwise.wire.specimens import SpecimenInfo, SpecimenRequest
from dwellwise.wire.workflow import SpecimenSlice
from models.base import new_id
from models.jobs import JobRow
from models.labels import MarkRow, PaintRow
from models.sessions import SessionRow
from models.specimens import PlaneRow, SpecimenRow
from services.core.arrays import parse_npy, require_finite
from services.core.errors import ConflictError, InvalidError, NotFoundError
from services.platform.storage.database import Transaction
from services.platform.storage.store import Caller, Store, fetch

PlaneKind = Literal["image", "mask"]

MOST_LABELS = 65_536
NEWEST_FIRST = SpecimenRow.created_at.desc()


class Image(NamedTuple):
    pixels: np.ndarray
    source: str


class Specimens:
    def __init__(self, store: Store) -> None:
        self._store = store

    def create(self, caller: Caller, request: SpecimenRequest) -> SpecimenInfo:
        row = SpecimenRow(owner=caller.owner, group=caller.group, **request.model_dump())
        with self._store.db.write() as db:
            db.add(row)
        return self.info(row.id)

    def create_from(
        self, caller: Caller, name: str, pixel_size_nm: float | None, images: Iterable[Image]
    ) -> SpecimenInfo:
        """A specimen with all of its images, or after any fault none."""
        row = SpecimenRow(id=new_id(), name=name, pixel_size_nm=pixel_size_nm, **vars(caller))
        with self._store.trash.filling(folder := f"specimens/{row.id}") as keep:
            planes = self._stored(row, folder, images)
            with self._store.db.write() as db:
                keep(db)
                row.slices = 0
                db.add(row)
                db.flush()
                _add_slices(db, row, planes)
        return self.info(row.id)

    def append(self, id: str, images: Iterable[Image]) -> range:
        """Add all of the images or none, and return their slices."""
        with self._store.db.read() as db:
            row = fetch(db, SpecimenRow, id)
        with self._store.trash.filling(folder := f"specimens/{id}/{new_id()}") as keep:
            planes = self._stored(row, folder, images)
            with self._store.db.write() as db:
                keep(db)
                return _add_slices(db, fetch(db, SpecimenRow, id, lock=True), planes)

    def _stored(self, row: SpecimenRow, folder: str, images: Iterable[Image]) -> list[PlaneRow]:
        """The first image gives a new specimen its size."""
        planes: list[PlaneRow] = []
        for pixels, source in images:
            height, width = pixels.shape
            row.height, row.width = row.height or height, row.width or width
            if (height, width) != (row.height, row.width):
                raise InvalidError(
                    f"{source} is {width} × {height}, but the specimen's slices are "
                    f"{row.width} × {row.height}"
                )
            self._store.require_room(pixels.nbytes, f"a slice of {source}")
            key = self._store.blobs.put(folder, npy.dumps(pixels))
            planes.append(_plane(row.id, "image", key, pixels, [], source))
        return planes

    def info(self, id: str) -> SpecimenInfo:
        with self._store.db.read() as db:
            return _describe(db, [fetch(db, SpecimenRow, id).id])[0]

    def page(self, limit: int, offset: int) -> list[SpecimenInfo]:
        query = select(SpecimenRow.id).order_by(NEWEST_FIRST).limit(limit).offset(offset)
        with self._store.db.read() as db:
            return _describe(db, db.scalars(query).all())

    def shape(self, id: str, index: int) -> tuple[int, int]:
        """The shape that a slice's image and mask must have."""
        with self._store.db.read() as db:
            row = fetch(db, SpecimenRow, id)
        if not 0 <= index < row.slices:
            raise NotFoundError(f"the specimen has slices 0 to {row.slices - 1}, not {index}")
        return row.height, row.width

    def put(self, id: str, layer: PlaneKind, index: int, body: bytes) -> None:
        what = f"the {layer} of slice {index}"
        plane = parse_npy(body, self.shape(id, index), what, kinds="biuf")
        require_finite(plane, what)
        labels = _labels_of(plane, what) if layer == "mask" else []
        with self._store.db.read() as db:
            earlier = db.get(PlaneRow, (id, layer, index))
        if earlier is None:
            self._store.require_room(len(body), what)
            row = _plane(id, layer, self._store.blobs.put(f"specimens/{id}", body), plane, labels)
            row.slice = index
            with self._store.db.write() as db:
                fetch(db, SpecimenRow, id, lock=True)
                if (earlier := db.get(PlaneRow, (id, layer, index))) is None:
                    db.add(row)
                    return
            self._store.blobs.delete(row.blob)  # a twin of this request came first
        self._store.mend(earlier.blob, body)
        if self._store.read(earlier.blob) != body:
            raise ConflictError(f"{what} is already stored with other values; make a new specimen")

    def get(self, id: str, layer: PlaneKind, index: int) -> bytes:
        with self._store.db.read() as db:
            row = db.get(PlaneRow, (id, layer, index))
        if row is None:
            raise NotFoundError(f"specimen {id!r} has no {layer} for slice {index}")
        return self._store.read(row.blob)

    def images(self, id: str) -> Sequence[np.ndarray]:
        """Every slice's image, each read when it is indexed."""
        info = self.info(id)
        if info.images < info.slices:
            raise InvalidError(f"specimen {id} has only {info.images} of its {info.slices} images")
        return _Images(self, info)

    def slices(self, id: str, limit: int, offset: int) -> list[SpecimenSlice]:
        """Those whose image has arrived."""
        with self._store.db.read() as db:
            fetch(db, SpecimenRow, id)
            masks = set(db.scalars(_planes(id, "mask").with_only_columns(PlaneRow.slice)))
            paints = {
                p.slice: vars(p) for p in db.scalars(select(PaintRow).filter_by(specimen_id=id))
            }
            images = db.scalars(_planes(id, "image").limit(limit).offset(offset)).all()
        unpainted = {"target_pixels": 0, "background_pixels": 0}
        return [
            SpecimenSlice.model_validate(
                vars(row) | paints.get(row.slice, unpainted) | {"has_mask": row.slice in masks}
            )
            for row in images
        ]

    def first_slices(self, id: str) -> dict[str, int]:
        """Where each source's slices begin."""
        with self._store.db.read() as db:
            rows = db.scalars(_planes(id, "image")).all()
        return {row.source: row.slice for row in reversed(rows) if row.source}

    def delete(self, id: str) -> None:
        scanning = select(SessionRow.id).where(
            SessionRow.state.not_in(ENDED),
            SessionRow.settings[("instrument", "specimen")].as_string() == id,
        )
        training = select(JobRow.id).where(
            JobRow.state.in_(("queued", "running")), JobRow.request["specimen"].as_string() == id
        )

        def check(db: Transaction) -> list[str]:
            fetch(db, SpecimenRow, id, lock=True)
            for noun, query in (("session", scanning), ("job", training)):
                if user := db.scalar(query):
                    raise ConflictError(f"{noun} {user} is still using this specimen")
            return [f"specimens/{id}"]

        def remove_rows(db: Transaction) -> None:
            orphaned = MarkRow.session_id.not_in(select(SessionRow.id))
            db.execute(delete(MarkRow).filter_by(specimen_id=id).where(orphaned))
            db.delete(fetch(db, SpecimenRow, id))

        self._store.trash.erase(check, remove_rows)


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


def _planes(id: str, layer: PlaneKind) -> Select[PlaneRow]:
    return select(PlaneRow).filter_by(specimen_id=id, layer=layer).order_by(PlaneRow.slice)


def _plane(
    id: str,
    layer: PlaneKind,
    key: str,
    pixels: np.ndarray,
    labels: list[int],
    source: str | None = None,
) -> PlaneRow:
    levels = {"low": float(pixels.min()), "high": float(pixels.max())}
    return PlaneRow(specimen_id=id, layer=layer, blob=key, labels=labels, source=source, **levels)


def _add_slices(db: Transaction, row: SpecimenRow, planes: list[PlaneRow]) -> range:
    added = range(row.slices, row.slices + len(planes))
    if added.stop > MAX_SLICES:
        raise InvalidError(f"a specimen has at most {MAX_SLICES} slices")
    for plane, index in zip(planes, added, strict=True):
        plane.slice = index
    row.slices = added.stop
    db.add_all(planes)
    return added


def _count(table: type[PlaneRow | PaintRow | MarkRow], *wanted: ColumnElement[bool]) -> Any:
    is_its = table.specimen_id == SpecimenRow.id
    return select(func.count()).select_from(table).where(is_its, *wanted).scalar_subquery()


_HAS_MASK = exists().where(
    PlaneRow.specimen_id == PaintRow.specimen_id,
    PlaneRow.layer == "mask",
    PlaneRow.slice == PaintRow.slice,
)
_DESCRIBED = select(
    SpecimenRow,
    _count(PlaneRow, PlaneRow.layer == "image").label("images"),
    (_count(PlaneRow, PlaneRow.layer == "mask") + _count(PaintRow, ~_HAS_MASK)).label("masks"),
    _count(MarkRow).label("marks"),
)


def _describe(db: Transaction, ids: Sequence[str]) -> list[SpecimenInfo]:
    rows = db.execute(_DESCRIBED.where(SpecimenRow.id.in_(ids)).order_by(NEWEST_FIRST))
    return [SpecimenInfo.model_validate(vars(row[0]) | row._asdict()) for row in rows]

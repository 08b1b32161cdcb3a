"""A slice's image, scan counts and posterior, derived from what is stored."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from sqlalchemy import func, select

from dwellwise.wire.sessions import SessionRequest
from models.acquisition import TileRow
from models.sessions import PosteriorRow
from services.acquisition.ledger import dose_on
from services.acquisition.questions import (
    fetch_image_session,
    mask_of,
    pixels_of,
    place_of,
    questions_of,
)
from services.arrays import Arrays, unpack
from services.canvas import Canvas
from services.errors import InvalidError, NotFoundError
from services.geometry import Rect, unbin
from services.posteriors import maps
from services.storage.store import Store

Layer = Literal["image", "scans", "dose", "posterior", "planned"]

DTYPES: dict[Layer, type] = {
    "image": np.float32,
    "scans": np.int32,
    "dose": np.int32,
    "posterior": np.float32,
    "planned": np.int32,
}


class SliceLayers:
    """Reads a slice a tile at a time, so memory does not grow with the frame."""

    def __init__(self, store: Store, session_id: str, slice: int) -> None:
        self._store, self._id, self._slice = store, session_id, slice
        with store.db.read() as db:
            session = fetch_image_session(db, session_id)
            query = select(TileRow).filter_by(session_id=session_id).order_by(TileRow.index)
            self._tiles = [Rect.of(tile) for tile in db.scalars(query)]
        if not 0 <= slice < (begun := min(session.slices_done + 1, session.slices)):
            raise NotFoundError(f"the session has begun slices 0 to {begun - 1}, not {slice}")
        instrument = SessionRequest.model_validate(session.settings).instrument
        self.frame = Rect(0, instrument.height, 0, instrument.width)

    def window(self, top: int, bottom: int | None, a: int, b: int | None) -> Rect:
        window = Rect(top, bottom or self.frame.bottom, a, b or self.frame.b)
        if window.overlap(self.frame) != window:
            raise InvalidError(f"{window} is empty or outside the frame, {self.frame}")
        return window

    def bands(self, layer: Layer, window: Rect) -> Iterator[np.ndarray]:
        """The window's rows from top to bottom, a row of tiles at a time."""
        for top, bottom in sorted({(tile.top, tile.bottom) for tile in self._tiles}):
            if band := window.overlap(Rect(top, bottom, 0, self.frame.b)):
                values: np.ndarray = np.empty(band.shape, DTYPES[layer])
                for index, tile in enumerate(self._tiles):
                    if part := tile.overlap(band):
                        values[part.within(band).area] = self._read(layer, index, part)
                yield values

    def _read(self, layer: Layer, index: int, part: Rect) -> np.ndarray:
        tile = self._tiles[index]
        area = part.within(tile).area
        if layer == "posterior":
            if posterior := self._posterior(index):
                return maps.probability(posterior, tile.shape)[area]
            return np.full(part.shape, np.nan)
        if layer == "planned" and "planned" in (posterior := self._posterior(index)):
            return unbin(posterior["planned"], int(posterior["cell"]), tile.shape)[area]
        if layer == "dose":
            with self._store.db.read() as db:
                return dose_on(db, self._id, self._slice, index, part)
        canvas = self._merge(index, part, with_pixels=layer == "image")
        return canvas.image() if layer == "image" else canvas.scans

    def _merge(self, index: int, part: Rect, with_pixels: bool) -> Canvas:
        query = questions_of(self._id, self._slice, index).filter_by(status="answered")
        with self._store.db.read() as db:
            rows = db.scalars(query).all()
        canvas = Canvas(part)
        for row in rows:
            if (rect := place_of(row)).overlap(part):
                pixels = pixels_of(row, self._store.blobs) if with_pixels else None
                canvas.add(rect, pixels, row.scans, mask_of(row))
        return canvas

    def _posterior(self, index: int) -> Arrays:
        here = {"session_id": self._id, "slice": self._slice, "tile": index}
        newest = select(func.max(PosteriorRow.id)).filter_by(**here)
        query = select(PosteriorRow.arrays).where(PosteriorRow.id == newest.scalar_subquery())
        with self._store.db.read() as db:
            packed = db.scalar(query)
        return unpack(packed) if packed else {}

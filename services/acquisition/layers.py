"""A slice's image, scan counts and posterior, derived from what is stored."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from sqlalchemy import func, select

from dwellwise.wire.sessions import SessionRequest
from models.acquisition import QuestionRow, TileRow
from models.sessions import PosteriorRow
from services.acquisition.questions import (
    fetch_image_session,
    mask_of,
    pixels_of,
    place_of,
    questions_of,
)
from services.arrays import Arrays, unpack
from services.canvas import Canvas
from services.clean.shelf import RECONSTRUCTED, clean_tile, require_clean
from services.errors import InvalidError, NotFoundError
from services.geometry import Rect, unbin
from services.posteriors import maps
from services.storage.store import Store

Layer = Literal["image", "scans", "dose", "posterior", "planned", "clean", "clean_sd"]

DTYPES: dict[Layer, type] = {
    "image": np.float32,
    "scans": np.int32,
    "dose": np.int32,
    "posterior": np.float32,
    "planned": np.int32,
    "clean": np.float32,
    "clean_sd": np.float32,
}


def window_in(frame: Rect, top: int, bottom: int | None, a: int, b: int | None) -> Rect:
    window = Rect(top, bottom or frame.bottom, a, b or frame.b)
    if window.overlap(frame) != window:
        raise InvalidError(f"{window} is empty or outside the frame, {frame}")
    return window


class SliceLayers:
    """Reads a slice a tile at a time, so memory does not grow with the frame.

    With `until`, the image, scans and dose hold only the questions up to that id.
    """

    def __init__(self, store: Store, session_id: str, slice: int, until: int | None = None) -> None:
        self._store, self._id, self._slice = store, session_id, slice
        self._until = until
        with store.db.read() as db:
            session = fetch_image_session(db, session_id)
            query = select(TileRow).filter_by(session_id=session_id).order_by(TileRow.index)
            self.tiles = [Rect.of(tile) for tile in db.scalars(query)]
        if not 0 <= slice < (begun := min(session.slices_done + 1, session.slices)):
            raise NotFoundError(f"the session has begun slices 0 to {begun - 1}, not {slice}")
        instrument = SessionRequest.model_validate(session.settings).instrument
        self.frame = Rect(0, instrument.height, 0, instrument.width)

    def window(self, top: int, bottom: int | None, a: int, b: int | None) -> Rect:
        return window_in(self.frame, top, bottom, a, b)

    def require(self, layer: Layer) -> None:
        """Refuses a layer that the slice lacks, before any of it is read."""
        if layer in RECONSTRUCTED:
            require_clean(self._store, self._id, self._slice, self._until)

    def read(self, layer: Layer, window: Rect | None = None) -> np.ndarray:
        return np.vstack(list(self.bands(layer, window or self.frame)))

    def bands(self, layer: Layer, window: Rect) -> Iterator[np.ndarray]:
        """The window's rows from top to bottom, a row of tiles at a time."""
        for top, bottom in sorted({(tile.top, tile.bottom) for tile in self.tiles}):
            if band := window.overlap(Rect(top, bottom, 0, self.frame.b)):
                values: np.ndarray = np.empty(band.shape, DTYPES[layer])
                for index, tile in enumerate(self.tiles):
                    if part := tile.overlap(band):
                        values[part.within(band).area] = self._read(layer, index, part)
                yield values

    def _read(self, layer: Layer, index: int, part: Rect) -> np.ndarray:
        tile = self.tiles[index]
        area = part.within(tile).area
        if layer in RECONSTRUCTED:
            return clean_tile(self._store, self._id, self._slice, index, layer)[area]
        if layer == "posterior":
            if posterior := self.posterior(index):
                return maps.probability(posterior, tile.shape)[area]
            return np.full(part.shape, np.nan)
        if layer == "planned" and "planned" in (posterior := self.posterior(index)):
            return unbin(posterior["planned"], int(posterior["cell"]), tile.shape)[area]
        canvas = self._merge(layer, index, part)
        return canvas.image() if layer == "image" else canvas.scans

    def _merge(self, layer: Layer, index: int, part: Rect) -> Canvas:
        counted = QuestionRow.exposed if layer == "dose" else QuestionRow.status == "answered"
        query = questions_of(self._id, self._slice, index).where(counted)
        if self._until is not None:
            query = query.where(QuestionRow.id <= self._until)
        with self._store.db.read() as db:
            rows = db.scalars(query).all()
        canvas = Canvas(part)
        for row in rows:
            if (rect := place_of(row)).overlap(part):
                pixels = pixels_of(row, self._store.blobs) if layer == "image" else None
                canvas.add(rect, pixels, row.scans, mask_of(row))
        return canvas

    def posterior(self, index: int) -> Arrays:
        here = {"session_id": self._id, "slice": self._slice, "tile": index}
        newest = select(func.max(PosteriorRow.id)).filter_by(**here)
        query = select(PosteriorRow.arrays).where(PosteriorRow.id == newest.scalar_subquery())
        with self._store.db.read() as db:
            packed = db.scalar(query)
        return unpack(packed) if packed else {}

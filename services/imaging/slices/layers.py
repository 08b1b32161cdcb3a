"""A slice's image, scan counts and posterior, derived from what is stored."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from sqlalchemy import func, select

from dwellwise.wire.targeted import Doubt
from models.imaging import QuestionRow, SectorRow
from models.sessions import PosteriorRow
from services.core.arrays import Arrays, unpack
from services.core.canvas import Canvas
from services.core.errors import InvalidError, NotFoundError
from services.core.geometry import Rect, unbin
from services.imaging.kind import IMAGE
from services.imaging.questions import pixels_of, place_of
from services.imaging.slices.clean import RECONSTRUCTED, clean_sector, require_clean
from services.imaging.slices.merging import merge
from services.numerics.bins import BIN_PX
from services.numerics.posteriors import maps
from services.platform.storage.store import Store

Layer = Literal["image", "scans", "dose", "posterior", "doubt", "planned", "clean", "clean_sd"]

DTYPES: dict[Layer, type] = {
    "image": np.float32,
    "scans": np.int32,
    "dose": np.int32,
    "posterior": np.float32,
    "doubt": np.uint8,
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
    """Reads a slice a sector at a time, so memory does not grow with the frame.

    With `until`, the image, scans and dose hold only the questions up to that id.
    """

    def __init__(self, store: Store, session_id: str, slice: int, until: int | None = None) -> None:
        self._store, self._id, self._slice = store, session_id, slice
        self._until = until
        with store.db.read() as db:
            session = IMAGE.fetch(db, session_id)
            query = select(SectorRow).filter_by(session_id=session_id).order_by(SectorRow.index)
            self.sectors = [Rect.of(sector) for sector in db.scalars(query)]
        if not 0 <= slice < (begun := min(session.slices_done + 1, session.slices)):
            raise NotFoundError(f"the session has begun slices 0 to {begun - 1}, not {slice}")
        self.frame = Rect(0, self.sectors[-1].bottom, 0, self.sectors[-1].b)

    def window(self, top: int, bottom: int | None, a: int, b: int | None) -> Rect:
        return window_in(self.frame, top, bottom, a, b)

    def require(self, layer: Layer, window: Rect) -> None:
        """Refuses a layer that is absent or damaged, so that no reply breaks off halfway."""
        if layer in RECONSTRUCTED:
            require_clean(self._store, self._id, self._slice, self._until)
            for index in self._touching(window):
                clean_sector(self._store, self._id, self._slice, index, layer)
        elif layer == "image":
            for row in self._questions(layer, self._touching(window)):
                if place_of(row).overlap(window):
                    pixels_of(row, self._store)

    def read(self, layer: Layer, window: Rect | None = None) -> np.ndarray:
        return np.vstack(list(self.bands(layer, window or self.frame)))

    def bands(self, layer: Layer, window: Rect) -> Iterator[np.ndarray]:
        """The window's rows from top to bottom, a row of sectors at a time."""
        for top, bottom in sorted({(sector.top, sector.bottom) for sector in self.sectors}):
            if band := window.overlap(Rect(top, bottom, 0, self.frame.b)):
                values: np.ndarray = np.empty(band.shape, DTYPES[layer])
                for index, sector in enumerate(self.sectors):
                    if part := sector.overlap(band):
                        values[part.within(band).area] = self._read(layer, index, part)
                yield values

    def _read(self, layer: Layer, index: int, part: Rect) -> np.ndarray:
        sector = self.sectors[index]
        area = part.within(sector).area
        if layer in RECONSTRUCTED:
            return clean_sector(self._store, self._id, self._slice, index, layer)[area]
        if layer == "posterior":
            if "map" in (posterior := self.posterior(index)):
                return maps.probability(posterior, sector.shape)[area]
            return np.full(part.shape, np.nan)
        if layer == "doubt":
            if "doubt" in (posterior := self.posterior(index)):
                return unbin(posterior["doubt"], BIN_PX, sector.shape)[area]
            return np.full(part.shape, Doubt.UNJUDGED)
        if layer == "planned" and "planned" in (posterior := self.posterior(index)):
            return unbin(posterior["planned"], int(posterior["cell"]), sector.shape)[area]
        canvas = self.merged(layer, part)
        return canvas.image() if layer == "image" else canvas.scans

    def merged(self, layer: Layer, window: Rect, step: int = 1) -> Canvas:
        """Every `step`-th row and column of the window. Only `image` reads the pixels."""
        sectors = self._touching(window)
        rows = self._questions(layer, sectors)
        return merge(rows, sectors, window, self._store if layer == "image" else None, step)

    def _touching(self, window: Rect) -> dict[int, Rect]:
        return {index: each for index, each in enumerate(self.sectors) if each.overlap(window)}

    def _questions(self, layer: Layer, sectors: dict[int, Rect]) -> list[QuestionRow]:
        query = select(QuestionRow).filter_by(session_id=self._id, slice=self._slice)
        query = query.where(
            QuestionRow.sector.in_(sectors),
            QuestionRow.exposed if layer == "dose" else QuestionRow.status == "answered",
        )
        if self._until is not None:
            query = query.where(QuestionRow.id <= self._until)
        with self._store.db.read() as db:
            return sorted(db.scalars(query), key=lambda row: (row.round, row.number))

    def posterior(self, index: int) -> Arrays:
        here = {"session_id": self._id, "slice": self._slice, "sector": index}
        newest = select(func.max(PosteriorRow.id)).filter_by(**here)
        query = select(PosteriorRow.arrays).where(PosteriorRow.id == newest.scalar_subquery())
        with self._store.db.read() as db:
            packed = db.scalar(query)
        return unpack(packed) if packed else {}

"""The audit's patches, which the API calls tiles, and the verdicts that make them labels."""

import base64
import binascii

import numpy as np
from sqlalchemy import delete, select

from dwellwise.wire.workflow import (
    BACKGROUND_PAINT,
    TARGET_PAINT,
    UNPAINTED,
    AuditPage,
    AuditTile,
    Mark,
    MarkRequest,
)
from models.imaging import SectorRow
from models.labels import MarkRow
from models.scorers import ScorerRow
from models.sessions import EventRow, PosteriorRow, SessionRow
from models.specimens import SpecimenRow
from services.core.arrays import pack, unpack
from services.core.errors import InvalidError, NotFoundError
from services.core.geometry import Rect
from services.imaging.kind import IMAGE
from services.imaging.plans import plan_at
from services.imaging.slices.layers import SliceLayers
from services.numerics.policies.targeted.audit import FIND_PX
from services.numerics.posteriors import maps
from services.platform.storage.database import Transaction
from services.platform.storage.store import Store
from services.specimens.labels import count_paint, parse_paint

SURROUND_PX = 168  # a training crop's reach, and enough tissue to measure the grey levels on


class Review:
    def __init__(self, store: Store) -> None:
        self._store = store

    def page(self, id: str, start: int, slices: int) -> AuditPage:
        with self._store.db.read() as db:
            done = IMAGE.fetch(db, id).slices_done
            stop = min(start + slices, done)
            query = select(SectorRow).filter_by(session_id=id).order_by(SectorRow.index)
            places = [Rect.of(sector) for sector in db.scalars(query)]
            patches = [each for n in range(start, stop) for each in _audited(db, id, n, places)]
        return AuditPage(tiles=patches, next_slice=stop if stop < done else None)

    def mark(self, id: str, slice: int, number: int, request: MarkRequest) -> AuditTile:
        """A second verdict on a patch replaces the first."""
        patch, layers = self._patch(id, slice, number), SliceLayers(self._store, id, slice)
        rect, reach = Rect.of(patch), SURROUND_PX
        around = Rect(rect.top - reach, rect.bottom + reach, rect.a - reach, rect.b + reach)
        window = around.overlap(layers.frame)
        assert window is not None
        # The surroundings had less dose, so they carry no label.
        paint = np.full(window.shape, UNPAINTED, np.uint8)
        paint[rect.within(window).area] = _paint_of(request, layers, rect)
        image, is_lit = layers.read("image", window), layers.read("scans", window) > 0
        image[~is_lit] = image[is_lit].mean()
        key = {"session_id": id, "slice": slice, "number": number}
        row = MarkRow(**key, verdict=request.verdict, **count_paint(paint))
        row.arrays = pack({"image": image, "paint": paint})
        with self._store.db.write() as db:
            session = IMAGE.fetch(db, id, lock=True)
            row.specimen_id = _specimen_behind(db, session)
            db.execute(delete(MarkRow).filter_by(**key))
            db.add(row)
            _note(db, id, slice, f"audit tile {number} is marked: {request.verdict}")
        return patch.model_copy(update={"mark": Mark.model_validate(row)})

    def unmark(self, id: str, slice: int, number: int) -> None:
        if self._patch(id, slice, number).mark:
            with self._store.db.write() as db:
                db.execute(delete(MarkRow).filter_by(session_id=id, slice=slice, number=number))
                _note(db, id, slice, f"the mark on audit tile {number} is taken back")

    def _patch(self, id: str, slice: int, number: int) -> AuditTile:
        if number >= len(patches := self.page(id, slice, 1).tiles):
            raise NotFoundError(
                f"slice {slice} has {len(patches)} audit tiles, so no tile {number}"
            )
        return patches[number]


def _audited(db: Transaction, id: str, slice: int, places: list[Rect]) -> list[AuditTile]:
    """A finished slice keeps one posterior a sector."""
    here = {"session_id": id, "slice": slice}
    marks = {row.number: row for row in db.scalars(select(MarkRow).filter_by(**here))}
    query = select(PosteriorRow.sector, PosteriorRow.arrays).filter_by(**here)
    patches: list[AuditTile] = []
    for index, packed in db.execute(query.order_by(PosteriorRow.sector)):
        posterior = unpack(packed)
        for rect in (Rect(*map(int, edges)) for edges in posterior.get("audited", ())):
            cell = int(posterior["cell"])
            cells = Rect(*(-(-edge // cell) for edge in rect.within(places[index])))
            expected = float(maps.PROBABILITIES[posterior["map"][cells.area]].sum()) * cell**2
            mark = marks.get(len(patches))
            patches.append(
                AuditTile(
                    slice=slice,
                    number=len(patches),
                    **rect._asdict(),
                    expected_target_pixels=expected,
                    suspect=expected >= FIND_PX,
                    mark=Mark.model_validate(mark) if mark else None,
                )
            )
    return patches


def _paint_of(request: MarkRequest, layers: SliceLayers, rect: Rect) -> np.ndarray:
    if request.verdict == "clear":
        return np.full(rect.shape, BACKGROUND_PAINT)
    if request.paint is None:
        # Where the scorer sees nothing, a person's word is good only for the middle of the patch.
        if not (is_target := layers.read("posterior", rect) > 0.5).any():
            is_target[tuple(slice(side // 4, side - side // 4) for side in rect.shape)] = True
        return np.where(is_target, TARGET_PAINT, UNPAINTED)
    try:
        paint = parse_paint(base64.b64decode(request.paint.encode(), validate=True), rect.shape)
    except (binascii.Error, UnicodeError) as error:
        raise InvalidError(f"the paint is not base64: {error}") from error
    if TARGET_PAINT not in paint:
        raise InvalidError("the paint of a miss must mark some target pixels, with 1")
    return paint


def _specimen_behind(db: Transaction, session: SessionRow) -> str | None:
    """The one that the session's newest scorer learnt from, if it is still here."""
    scorer_id = plan_at(db, session, session.slices).scorer_id
    scorer = db.get(ScorerRow, scorer_id) if scorer_id else None
    specimen = db.get(SpecimenRow, scorer.settings["specimen"]) if scorer else None
    return specimen.id if specimen else None


def _note(db: Transaction, id: str, slice: int, message: str) -> None:
    db.add(EventRow(session_id=id, kind="marked", slice=slice, message=message))

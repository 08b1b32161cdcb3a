"""Runs the guards on an answer, against an earlier frame of the same area."""

import numpy as np

from dwellwise.wire.sessions import SessionSettings
from models.imaging import QuestionRow
from services.core.errors import DamagedError
from services.core.geometry import Rect
from services.imaging.questions import mask_of, pixels_of, questions_of
from services.numerics import guards
from services.numerics.guards import Verdict
from services.platform.storage.store import Store


class Inspector:
    def __init__(self, store: Store) -> None:
        self._store = store

    def inspect(
        self,
        row: QuestionRow,
        pixels: np.ndarray,
        mask: np.ndarray | None,
        settings: SessionSettings,
    ) -> Verdict:
        detector_range = settings.instrument.detector_range
        lit = np.ones(pixels.shape, bool) if mask is None else mask
        if settings.instrument.confirms and not settings.check_frames:
            saturated = guards.is_saturated(pixels, lit, detector_range)
            return Verdict(guards.SATURATED if saturated else None)
        flaw = guards.plain_flaw(pixels, lit, detector_range)
        if settings.check_frames and (earlier := self._reference(row)):
            area, seen = Rect.of(row).within(Rect.of(earlier)).area, mask_of(earlier)
            try:
                reference, shared = pixels_of(earlier, self._store)[area], lit
            except DamagedError:  # which is no reason to refuse new pixels
                return Verdict(flaw, guards.fingerprint(pixels, lit))
            if seen is not None:
                shared = lit & seen[area]
            if flaw and guards.shares_flaw(pixels, reference, shared, detector_range):
                flaw = None  # the specimen is like that here, as an operator has accepted
            if not flaw and guards.is_softer(pixels, reference, shared):
                flaw = guards.OUT_OF_FOCUS
        return Verdict(flaw, guards.fingerprint(pixels, lit))

    def _reference(self, row: QuestionRow) -> QuestionRow | None:
        """This slice's survey, or else the last slice's: so a slow change is never a fault."""
        covers = (
            QuestionRow.top <= row.top,
            QuestionRow.bottom >= row.bottom,
            QuestionRow.a <= row.a,
            QuestionRow.b >= row.b,
        )
        with self._store.db.read() as db:
            for slice in (row.slice, row.slice - 1):
                good = questions_of(row.session_id, slice, row.sector).filter_by(status="answered")
                if earlier := db.scalar(good.where(*covers).limit(1)):
                    return earlier
        return None

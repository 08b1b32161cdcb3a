"""What to do about a rescan that does not lie where its slice's survey does.

The dose has then missed the targets that it was aimed at, and the slice cannot be had again. So it
is surveyed anew before it is cut. A small shift is taken for drift, which the run allows for from
then on, and a large one for a single move of the image.
"""

from sqlalchemy import Select, select, update

from dwellwise.wire.sessions import SessionSettings
from models.imaging import QuestionRow, SectorRow
from models.sessions import SessionRow
from services.imaging.instrument.dose_ledger import discard
from services.imaging.questions import UNANSWERED
from services.imaging.situations import Stray
from services.platform.storage.database import Transaction
from services.sessions.states import pause_if_running, warn

LARGEST_DRIFT_PX = 8


class Reaction:
    def __init__(
        self, db: Transaction, session: SessionRow, settings: SessionSettings, strays: list[Stray]
    ) -> None:
        self._stray = max(strays, key=lambda each: each.size)
        superseded = _of_slice(session).filter_by(status="superseded", exposed=True, failure=None)
        is_again = db.scalar(superseded.limit(1)) is not None
        is_small = self._stray.size <= max(LARGEST_DRIFT_PX, session.drift_px * 2)
        # A plain script is never paused for a frame's content.
        self._pauses = is_again and not is_small and bool(settings.check_frames)
        self.surveys_anew = not is_again or self._pauses
        self._is_drift = is_small or not self.surveys_anew
        unanswered = _of_slice(session).where(QuestionRow.status.in_(UNANSWERED))
        self.must_wait = self.surveys_anew and db.scalar(unanswered.limit(1)) is not None
        """For the questions that are out, as none is ever withdrawn."""

    def carry_out(self, db: Transaction, session: SessionRow) -> None:
        id, shift = self._stray
        message = f"the answer to question {id} does not fit the slice's earlier answers"
        if shift:
            message = (
                f"the answer to question {id} lies {shift[0]} rows and {shift[1]} columns from "
                "where it was aimed"
            )
            if self._is_drift:
                session.drift_px = max(session.drift_px, int(self._stray.size) + 1)
                message += f", so the run now allows for {session.drift_px} pixels of drift"
        if self.surveys_anew:
            discard(db, session, None, None)
            sectors = update(SectorRow).filter_by(session_id=session.id)
            db.execute(sectors.values(done=False, round=0, turn=None))
            message += "; the slice is surveyed anew"
        else:
            message += "; the slice was already surveyed anew, and its targets may lack dose"
        slice = session.slices_done
        warn(db, session, message)
        if self._pauses:
            advice = "see that the specimen and the stage are steady, and resume"
            pause_if_running(db, session, f"the image has moved again on slice {slice}; {advice}")


def _of_slice(session: SessionRow) -> Select[QuestionRow]:
    return select(QuestionRow).filter_by(session_id=session.id, slice=session.slices_done)

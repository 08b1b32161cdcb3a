"""What an operator can change in a run. Its stored settings stay as they were."""

from dwellwise.wire.instruments import Simulated
from dwellwise.wire.sessions import SessionSettings
from models.sessions import EventRow, SessionRow
from services.core.errors import ConflictError, InvalidError
from services.imaging.instrument.dose_ledger import book_answer
from services.imaging.instrument.handshake import complete_cut, doubt_cut
from services.imaging.kind import IMAGE, settings_of
from services.imaging.questions import UNANSWERED, fetch_question, questions_of
from services.platform.storage.database import Transaction
from services.sessions.lifecycle import Sessions
from services.sessions.states import require_unended, set_state
from services.specimens.stacks import Specimens


class Controls:
    def __init__(self, sessions: Sessions, specimens: Specimens) -> None:
        self._sessions, self._specimens = sessions, specimens

    def extend(self, id: str, slices: int) -> None:
        with self._sessions.changing(id) as (db, session):
            instrument = _settings(session).instrument
            if slices < session.slices:
                raise InvalidError(f"the session has {session.slices} slices already")
            specimen = instrument.specimen if isinstance(instrument, Simulated) else None
            if specimen and slices > (most := self._specimens.info(specimen).slices):
                raise InvalidError(f"the specimen has only {most} slices")
            session.slices = slices
            _note(db, session, f"extended to {slices} slices")

    def finish(self, id: str) -> None:
        """A slice that may already lie under the beam is completed first."""
        with self._sessions.changing(id) as (db, session):
            if session.state == "finished":
                return
            _settings(session)
            uncut = session.cut is None and session.surface == session.slices_done - 1
            session.slices = session.slices_done + (not uncut)
            _note(db, session, f"shortened to {session.slices} slices")
            if uncut:
                set_state(db, session, "finished")

    def set_damage_limit(self, id: str, scans: int) -> None:
        with self._sessions.changing(id) as (db, session):
            if scans < (full := _settings(session).full_scans):
                raise InvalidError(f"the damage limit cannot be below the full dose, {full} scans")
            session.damage_limit_scans = scans
            _note(db, session, f"the damage limit is now {scans} scans")

    def confirm_cut(self, id: str) -> None:
        with self._sessions.changing(id) as (db, session):
            require_unended(session)
            if session.cut != "doubtful":
                raise ConflictError("no cut is in doubt")
            complete_cut(db, session)
            _note(db, session, f"the operator confirmed the cut to slice {session.surface}")
            IMAGE.resume(db, session)

    def hand_over(self, id: str) -> None:
        """The next claimant takes the place of the last."""
        with self._sessions.changing(id) as (db, session):
            _settings(session)
            if session.instrument:
                raise ConflictError("start the new bridge instead; its refusal says how to go on")
            if session.state != "paused":
                raise ConflictError(f"the session is {session.state}, not paused")
            if session.cut == "begun":
                doubt_cut(db, session, "its claimant was replaced")
            session.claimant = None
            _note(db, session, "the operator handed the session over to the next claimant")

    def accept(self, id: str, question_id: int) -> None:
        """Take a rejected frame into the image, in place of its retry."""
        with self._sessions.changing(id) as (db, session):
            row = fetch_question(db, id, question_id)
            if session.state != "paused":
                raise ConflictError(f"the session is {session.state}, not paused")
            if row.status != "failed" or row.blob is None or not row.exposed:
                raise ConflictError(f"question {row.id} has no rejected frame")
            tries = db.scalars(questions_of(id, row.slice, row.sector).filter_by(number=row.number))
            retry = next((each for each in tries if each.status in UNANSWERED), None)
            if retry is None or retry.exposed:
                raise ConflictError(f"question {row.id} has been scanned again")
            retry.status = "superseded"
            book_answer(session, row)
            _note(db, session, f"the operator accepted the answer to question {row.id}")
            IMAGE.resume(db, session)


def _settings(session: SessionRow) -> SessionSettings:
    """Of an image session that can still be changed."""
    require_unended(session)
    if session.kind != "image":
        raise ConflictError(f"session {session.id} is of kind {session.kind}, and has no slices")
    return settings_of(session)


def _note(db: Transaction, session: SessionRow, message: str) -> None:
    db.add(EventRow(session_id=session.id, kind="changed", message=message))

"""What an instrument that `confirms` tells us before it fires, when it fails, and around a cut.

Each report is safe to send again, since its reply may have been lost.
"""

from collections.abc import Callable

from dwellwise.wire.sessions import Claim, CutReport, Failure
from models.imaging import InstrumentRow
from models.sessions import EventRow, SessionRow
from services.core.errors import ConflictError
from services.imaging.instrument.dose_ledger import book_failure, why_too_much
from services.imaging.instrument.ownership import instrument_of
from services.imaging.questions import UNANSWERED, fetch_question
from services.platform.storage.database import Transaction
from services.sessions.lifecycle import Sessions
from services.sessions.states import pause_if_running

type Fence = Callable[[Transaction], None]
"""Raises if the replica that drives the instrument has been replaced."""


class Handshake:
    def __init__(self, sessions: Sessions, fence: Fence = lambda _: None) -> None:
        self._sessions, self._fence = sessions, fence

    def claim(self, id: str, question_id: int, claim: Claim) -> None:
        """Returns once the exposure is in the ledger."""
        with self._sessions.changing(id) as (db, session):
            self._fence(db)
            row = fetch_question(db, id, question_id)
            _admit(db, session, claim)
            if row.status == "claimed" and row.claimant == claim.claimant:
                return
            if row.status != "open":
                raise ConflictError(f"question {row.id} is already {row.status}")
            if row.slice != session.surface:
                raise ConflictError(f"the cut to slice {row.slice} is not confirmed")
            if (too_much := why_too_much(db, session, row)) is None:
                row.status, row.claimant, row.exposed = "claimed", claim.claimant, True
                return
            pause_if_running(db, session, too_much)
        raise ConflictError(too_much)

    def report_failure(self, id: str, question_id: int, failure: Failure) -> None:
        """A question that was never claimed costs no dose."""
        with self._sessions.changing(id) as (db, session):
            self._fence(db)
            row = fetch_question(db, id, question_id)
            _identify(db, session, failure)
            if row.status in UNANSWERED:
                book_failure(db, session, row, failure.reason, pause=failure.pause)
            elif row.status != "failed":
                raise ConflictError(f"question {row.id} is already {row.status}")

    def report_cut(self, id: str, slice: int, report: CutReport) -> None:
        with self._sessions.changing(id) as (db, session):
            self._fence(db)
            if report.phase == "done" and session.surface is not None and slice <= session.surface:
                return
            _identify(db, session, report)
            if slice - 1 != session.surface or slice != session.slices_done:
                raise ConflictError(f"no cut to slice {slice} is due")
            if report.phase == "begun":
                if (instrument := _admit(db, session, report)) and session.cut is None:
                    instrument.face += 1
                    instrument.cut_in_doubt = True
                session.cut = "begun"
            elif session.cut is None:
                raise ConflictError(f"the cut to slice {slice} has not begun")
            elif report.phase == "done":
                complete_cut(db, session)
            else:
                doubt_cut(db, session, report.reason)


def complete_cut(db: Transaction, session: SessionRow) -> None:
    session.surface, session.cut = session.slices_done, None
    if instrument := instrument_of(db, session):
        instrument.cut_in_doubt = False


def doubt_cut(db: Transaction, session: SessionRow, why: str) -> None:
    """Only someone who sees the block can tell whether a slice came off."""
    slice = session.slices_done
    message = f"the cut to slice {slice} is not confirmed ({why}); complete it and confirm it"
    if session.state == "paused" and session.cut == "begun":
        session.reason = message
        db.add(EventRow(session_id=session.id, kind="warning", slice=slice, message=message))
    session.cut = "doubtful"
    pause_if_running(db, session, message)


def _identify(db: Transaction, session: SessionRow, claim: Claim) -> InstrumentRow | None:
    if session.surface is None:
        raise ConflictError("this session's instrument did not declare `confirms`")
    if instrument := instrument_of(db, session):
        if instrument.claimant not in (None, claim.claimant):
            raise ConflictError(f"another bridge drives {instrument.name}")
    elif session.claimant not in (None, claim.claimant):
        raise ConflictError("another claimant drives this session; pause it and hand it over")
    return instrument


def _admit(db: Transaction, session: SessionRow, claim: Claim) -> InstrumentRow | None:
    """Let the claimant, and from now on no other, touch the specimen."""
    instrument = _identify(db, session, claim)
    if session.state != "running":
        raise ConflictError(f"the session is {session.state}")
    session.claimant = claim.claimant
    if instrument:
        instrument.claimant = claim.claimant
    return instrument

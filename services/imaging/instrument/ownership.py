"""Whose turn it is on a bridged instrument. One session owns it, and the others wait, paused.

Only a person knows which specimen lies under the beam. So a session starts by itself only on an
idle instrument whose last cut is settled, and any other starts when an operator resumes it.
"""

from datetime import timedelta

from sqlalchemy import bindparam, select

from dwellwise.wire.sessions import ENDED
from models.imaging import InstrumentRow
from models.sessions import SessionRow
from services.core.errors import ConflictError
from services.platform.access.groups import confined_to
from services.platform.storage.database import Transaction
from services.sessions.states import set_state

FACE_LOST = (
    "the instrument has cut or changed specimen since the state that this server remembers, so the "
    "server was set back, as to a snapshot. Going on would mix two faces in one slice. Serve the "
    "newer data if you still have it, or else cancel this session and start a new one"
)

_QUEUE = (
    select(SessionRow)
    .where(SessionRow.instrument == bindparam("name"), *(SessionRow.state != end for end in ENDED))
    .order_by(SessionRow.created_at, SessionRow.id)
)


def queue_of(db: Transaction, name: str) -> list[SessionRow]:
    """Of every group. The first owns the instrument, even while it is paused."""
    with confined_to(None):
        return list(db.scalars(_QUEUE, {"name": name}))


def instrument_of(db: Transaction, session: SessionRow) -> InstrumentRow | None:
    """Locked. Lock the session first, so that no two writers wait for each other."""
    if session.instrument is None:
        return None
    return db.get(InstrumentRow, session.instrument, with_for_update=True)


def join_queue(db: Transaction, session: SessionRow) -> None:
    if (instrument := instrument_of(db, session)) is None:
        return
    if ahead := [each for each in queue_of(db, instrument.name) if each is not session]:
        # Last in the queue, whatever another replica's clock says.
        session.created_at = max(session.created_at, ahead[-1].created_at + timedelta.resolution)
        why = "once the sessions before it have ended, load its specimen and resume it"
        set_state(db, session, "paused", f"it was queued for {instrument.name}; {why}")
    elif instrument.cut_in_doubt:
        why = "check the knife, load this session's specimen and resume it"
        set_state(db, session, "paused", f"the last cut on {instrument.name} is in doubt; {why}")
    else:
        instrument.face += 1


def take_turn(db: Transaction, session: SessionRow) -> None:
    """On resuming a session that has not begun, the operator vouches for the specimen."""
    if session.is_face_lost:
        raise ConflictError(FACE_LOST)
    if (instrument := instrument_of(db, session)) is None:
        return
    if (owner := queue_of(db, instrument.name)[0]) is not session:
        named = f"session {owner.id}" if owner.group == session.group else "another group's session"
        raise ConflictError(f"{named} owns {instrument.name}, and must end first")
    if not has_begun(session):
        instrument.face += 1
        instrument.cut_in_doubt = False


def has_begun(session: SessionRow) -> bool:
    return bool(session.claimant or session.tally.get("questions"))

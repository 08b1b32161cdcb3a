"""What tells a watcher that a session has changed."""

from sqlalchemy import func, select

from dwellwise.wire.base import Reply
from dwellwise.wire.sessions import Event, SessionInfo
from models.sessions import EventRow, SessionRow
from services.platform.storage.store import Store, fetch
from services.sessions.lifecycle import Sessions


class Update(Reply):
    session: SessionInfo
    revision: str
    """Changes whenever a picture of the slice under the beam may have."""
    slice: int
    """The newest slice that has an answer."""
    last_event: int
    events: tuple[Event, ...] = ()
    """Those that this stream has not yet sent."""


def revision_of(row: SessionRow) -> str:
    return f"{row.version}.{row.tally.get('questions', 0)}.{row.tally.get('lost_questions', 0)}"


def status_of(store: Store, sessions: Sessions, id: str) -> Update:
    last_event = select(func.max(EventRow.id)).filter_by(session_id=id)
    with store.db.read() as db:
        row = fetch(db, SessionRow, id)
        is_begun = row.tally.get("pixel_scans", 0) > row.tally.get("pixel_scans_done", 0)
        return Update(
            session=sessions.describe(row),
            revision=revision_of(row),
            slice=max(0, min(row.slices_done - (not is_begun), row.slices - 1)),
            last_event=db.scalar(last_event) or 0,
        )

"""What tells a watcher that a session has changed, and the outlines of its questions."""

from sqlalchemy import func, select

from dwellwise.wire.base import Rectangle, Reply
from dwellwise.wire.sessions import Event, SessionInfo
from models.acquisition import QuestionRow
from models.sessions import EventRow, SessionRow
from services.acquisition.questions import fetch_image_session
from services.sessions import describe
from services.storage.store import Store, fetch


class Update(Reply):
    session: SessionInfo
    revision: str
    """Changes whenever a picture of the slice under the beam may have."""
    slice: int
    """The newest slice that has an answer."""
    last_event: int
    events: tuple[Event, ...] = ()
    """Those that this stream has not yet sent."""


class Outline(Rectangle):
    """A question without its mask."""

    id: int
    k: int
    scans: int
    lit_pixels: int
    status: str
    gain: float | None
    score: float | None


def revision_of(row: SessionRow) -> str:
    return f"{row.version}.{row.tally.get('questions', 0)}.{row.tally.get('lost_questions', 0)}"


def pulse(store: Store, id: str) -> Update:
    last_event = select(func.max(EventRow.id)).filter_by(session_id=id)
    with store.db.read() as db:
        row = fetch(db, SessionRow, id)
        is_begun = row.tally.get("pixel_scans", 0) > row.tally.get("pixel_scans_done", 0)
        return Update(
            session=describe(row),
            revision=revision_of(row),
            slice=max(0, min(row.slices_done - (not is_begun), row.slices - 1)),
            last_event=db.scalar(last_event) or 0,
        )


def outlines(store: Store, id: str, slice: int) -> list[Outline]:
    query = select(*(getattr(QuestionRow, name) for name in Outline.model_fields))
    with store.db.read() as db:
        fetch_image_session(db, id)
        rows = db.execute(query.filter_by(session_id=id, slice=slice))
        # Ordered in SQL, SQLite would walk all of the session's questions.
        return sorted(map(Outline.model_validate, rows), key=lambda each: each.id)

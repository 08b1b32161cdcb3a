"""Where a slice's questions lie, for a viewer to draw."""

from sqlalchemy import select

from dwellwise.wire.base import Rectangle
from models.imaging import QuestionRow
from services.imaging.kind import IMAGE
from services.platform.storage.store import Store


class Outline(Rectangle):
    """A question without its mask."""

    id: int
    k: int
    scans: int
    lit_pixels: int
    status: str
    gain: float | None
    score: float | None


def outlines(store: Store, id: str, slice: int) -> list[Outline]:
    query = select(*(getattr(QuestionRow, name) for name in Outline.model_fields))
    with store.db.read() as db:
        IMAGE.fetch(db, id)
        rows = db.execute(query.filter_by(session_id=id, slice=slice))
        # Ordered in SQL, SQLite would walk all of the session's questions.
        return sorted(map(Outline.model_validate, rows), key=lambda each: each.id)

"""A session's row, as it changes state and adds up its figures. The row must be locked."""

from collections.abc import Mapping

from dwellwise.wire.sessions import ENDED, State
from models.sessions import EventRow, SessionRow
from services.core.errors import ConflictError
from services.platform.storage.database import Transaction

NOTIFIED = ("paused", *ENDED)
OPEN = ("running", "paused")


def set_state(db: Transaction, row: SessionRow, state: State, reason: str | None = None) -> None:
    """The one place where a session changes state."""
    row.state, row.reason = state, reason
    message = reason or f"the session is {state}"
    db.add(EventRow(session_id=row.id, kind=state, message=message, notify=state in NOTIFIED))


def pause_if_running(db: Transaction, row: SessionRow, reason: str) -> None:
    if row.state == "running":
        set_state(db, row, "paused", reason)


def warn(db: Transaction, row: SessionRow, message: str, notify: bool = False) -> None:
    """Of the slice under the beam. With `notify`, the webhook hears of it."""
    here = {"session_id": row.id, "slice": row.slices_done}
    db.add(EventRow(**here, kind="warning", message=message, notify=notify))


def require_unended(row: SessionRow) -> None:
    if row.state in ENDED:
        raise ConflictError(f"the session is already {row.state}")


def add_to_tally(row: SessionRow, figures: Mapping[str, float]) -> None:
    sums = {name: row.tally.get(name, 0) + value for name, value in figures.items()}
    row.tally = row.tally | sums

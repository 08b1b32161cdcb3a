"""What is particular to one kind of session. Each kind's package declares its own."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from dwellwise.wire.sessions import SessionInfo
from models.sessions import SessionRow
from services.core.errors import ConflictError
from services.platform.storage.database import Transaction
from services.platform.storage.store import fetch
from services.sessions.states import set_state


@dataclass(frozen=True)
class Kind:
    name: str
    lacking: str
    """Ends the refusal of another kind's session, as in "has no pixels"."""
    figures: Callable[[SessionRow], Mapping[str, object]] = lambda _: {}
    """The fields of `SessionInfo` that only this kind fills."""
    on_resume: Callable[[Transaction, SessionRow], None] = lambda *_: None
    """Runs before a paused session runs again, and may refuse."""

    def fetch(self, db: Transaction, id: str, *, lock: bool = False) -> SessionRow:
        if (row := fetch(db, SessionRow, id, lock=lock)).kind != self.name:
            raise ConflictError(f"session {id} is of kind {row.kind}, and {self.lacking}")
        return row

    def describe(self, row: SessionRow) -> SessionInfo:
        """The row's transaction must still be open."""
        changes = row.change_rows if row.changes else []
        return SessionInfo.model_validate({**vars(row), **self.figures(row), "changes": changes})

    def resume(self, db: Transaction, row: SessionRow) -> None:
        self.on_resume(db, row)
        set_state(db, row, "running")

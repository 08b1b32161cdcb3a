"""Accepts, replays or refuses an answer, for every kind of session.

An issued question takes one answer, in whatever state its session is. The same values again change
nothing, except that they mend a damaged blob, and other values are refused.
"""

from abc import ABC, abstractmethod

from models.base import Asked, now
from models.sessions import SessionRow
from services.core.errors import ConflictError, NotFoundError
from services.platform.storage.database import Transaction
from services.platform.storage.store import Store, fetch
from services.sessions.kinds import Kind


class Answer[Row: Asked](ABC):
    """Values that have been checked, and what their kind of session does with them."""

    body: bytes | None = None
    """Kept as a blob, if it is given."""
    folder: str = "answers"
    """Of that blob, within the session's own."""

    @abstractmethod
    def prepare(self, question: Row) -> None:
        """The slow work that a new answer needs. It stays outside the write lock."""

    @abstractmethod
    def record(self, db: Transaction, session: SessionRow, question: Row, key: str | None) -> None:
        """Write the answer, with its blob's key, and all that follows from it."""

    @abstractmethod
    def repeats(self, question: Row) -> bool:
        """Whether the question was answered with these same values."""


def fetch_question[Row: Asked](
    db: Transaction, kind: Kind, table: type[Row], id: str, question_id: int
) -> Row:
    if (row := db.get(table, (id, question_id))) is None:
        kind.fetch(db, id)
        raise NotFoundError(f"session {id} has no question {question_id}")
    return row


def take_answer[Row: Asked](store: Store, question: Row, answer: Answer[Row]) -> bool:
    """Returns once the answer is on disk, and says whether it was new. The row may be stale."""
    if question.answered_at is None:
        answer.prepare(question)
        id, key = question.session_id, None
        if answer.body is not None:
            key = store.blobs.put(f"sessions/{id}/{answer.folder}", answer.body)
        try:
            with store.db.write() as db:
                session = fetch(db, SessionRow, id, lock=True)
                question = db.get_one(type(question), (id, question.id))
                if question.answered_at is None:
                    question.answered_at = now()
                    answer.record(db, session, question, key)
                    return True
        except NotFoundError:  # the session was deleted meanwhile
            store.blobs.delete_folder(f"sessions/{id}")
            raise
        except ConflictError:
            if key:
                store.blobs.delete(key)
            raise
        if key:  # a twin of this request came first
            store.blobs.delete(key)
    if answer.body is not None:
        store.mend(vars(question)["blob"], answer.body)
    if not answer.repeats(question):
        raise ConflictError(f"question {question.id} was already answered with other values")
    return False

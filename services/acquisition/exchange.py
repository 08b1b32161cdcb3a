"""The instrument's side of the loop: it fetches questions and hands in answers."""

import numpy as np
from sqlalchemy import select

from dwellwise.wire.sessions import Batch, QuestionRecord
from models.acquisition import QuestionRow
from models.base import now
from models.sessions import SessionRow
from services.acquisition.questions import mask_of, pixels_of, record_of
from services.arrays import parse_npy, require_finite
from services.errors import ConflictError, NotFoundError
from services.geometry import Rect
from services.sessions import add_to_tally
from services.signals import Signals
from services.storage.database import Transaction
from services.storage.store import Store, fetch

LARGEST_BATCH = 256


def fetch_image_session(db: Transaction, id: str, *, lock: bool = False) -> SessionRow:
    row = fetch(db, SessionRow, id, lock=lock)
    if row.kind != "image":
        raise ConflictError(f"session {id} is of kind {row.kind}, and has no pixels")
    return row


def fetch_question(db: Transaction, id: str, question_id: int) -> QuestionRow:
    if (row := db.get(QuestionRow, (id, question_id))) is None:
        fetch_image_session(db, id)
        raise NotFoundError(f"session {id} has no question {question_id}")
    return row


class Exchange:
    def __init__(self, store: Store, signals: Signals) -> None:
        self._store, self._signals = store, signals

    def batch(self, id: str) -> Batch:
        open_ones = select(QuestionRow).filter_by(session_id=id, status="open")
        with self._store.db.read() as db:
            session = fetch_image_session(db, id)
            query = open_ones.order_by(QuestionRow.id).limit(LARGEST_BATCH)
            rows = db.scalars(query).all() if session.state == "running" else []
        questions = [record_of(row) for row in rows]
        return Batch.model_validate(vars(session) | {"questions": questions})

    def history(self, id: str, slice: int | None, after: int, limit: int) -> list[QuestionRecord]:
        query = select(QuestionRow).filter_by(session_id=id).where(QuestionRow.id > after)
        query = query if slice is None else query.filter_by(slice=slice)
        with self._store.db.read() as db:
            fetch_image_session(db, id)
            return [
                record_of(row) for row in db.scalars(query.order_by(QuestionRow.id).limit(limit))
            ]

    def question(self, id: str, question_id: int) -> QuestionRow:
        with self._store.db.read() as db:
            return fetch_question(db, id, question_id)

    def stored_answer(self, id: str, question_id: int) -> bytes:
        if (key := self.question(id, question_id).blob) is None:
            raise NotFoundError(f"question {question_id} has no answer")
        return self._store.blobs.get(key)

    def answer(self, question: QuestionRow, body: bytes) -> None:
        """Returns once the answer is on disk, whatever state the session is in."""
        pixels = parse_npy(body, Rect.of(question).shape, "the answer")
        lit = ... if (mask := mask_of(question)) is None else mask
        require_finite(pixels[lit], "the answer")
        if question.blob is None:
            key = self._store.blobs.put(f"sessions/{question.session_id}/{question.slice}", body)
            question = self._commit(question, key)
            if question.blob == key:
                self._signals.send(question.session_id)
                return
            self._store.blobs.delete(key)  # a twin of this request came first
        if not np.array_equal(pixels_of(question, self._store.blobs)[lit], pixels[lit]):
            raise ConflictError(f"question {question.id} was already answered with other values")

    def _commit(self, question: QuestionRow, key: str) -> QuestionRow:
        with self._store.db.write() as db:
            session = fetch(db, SessionRow, question.session_id, lock=True)
            row = fetch_question(db, session.id, question.id)
            if row.blob is None:
                row.status, row.blob, row.answered_at = "answered", key, now()
                add_to_tally(session, {"questions": 1, "pixel_scans": row.lit_pixels * row.scans})
        return row

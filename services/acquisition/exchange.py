"""The instrument's side of the loop: it fetches questions and hands in answers."""

from functools import lru_cache

import numpy as np
from sqlalchemy import select

from dwellwise.wire.sessions import Batch, QuestionRecord, SessionRequest
from models.acquisition import QuestionRow
from models.base import now
from models.sessions import EventRow, SessionRow
from services import meters
from services.acquisition.guards import COPY, OUT_OF_FOCUS, Verdict
from services.acquisition.inspection import Inspector
from services.acquisition.ledger import book_answer, book_failure
from services.acquisition.questions import (
    UNANSWERED,
    awaits_answers,
    fetch_image_session,
    fetch_question,
    keep_at_hand,
    mask_of,
    pixels_of,
    record_of,
)
from services.acquisition.roster import why_queued
from services.arrays import parse_npy, require_finite
from services.errors import ConflictError, NotFoundError
from services.geometry import Rect
from services.signals import Signals
from services.storage.database import Transaction
from services.storage.store import Store, fetch

LARGEST_BATCH = 256


class Exchange:
    def __init__(self, store: Store, signals: Signals) -> None:
        self._store, self._signals = store, signals
        self._inspector = Inspector(store)
        self._settings = lru_cache(maxsize=64)(self._read_settings)  # they never change
        self._listed = lru_cache(maxsize=64)(lambda _: dict[int, QuestionRow]())

    def batch(self, id: str) -> Batch:
        open_ones = select(QuestionRow).filter_by(session_id=id)
        open_ones = open_ones.where(QuestionRow.status.in_(UNANSWERED))
        with self._store.db.read() as db:
            session = fetch_image_session(db, id)
            queued = why_queued(db, session)
            query = open_ones.order_by(QuestionRow.number).limit(LARGEST_BATCH)
            rows = db.scalars(query).all() if session.state == "running" and not queued else []
        self._listed(id).clear()
        self._listed(id).update((row.id, row) for row in rows)
        listed = {"questions": [record_of(row) for row in rows], "reason": session.reason or queued}
        return Batch.model_validate(vars(session) | listed)

    def history(self, id: str, slice: int | None, after: int, limit: int) -> list[QuestionRecord]:
        # An expression, or SQLite walks the whole session by its key and skips the slice's index.
        place = QuestionRow.id if slice is None else QuestionRow.id + 0
        query = select(QuestionRow).filter_by(session_id=id).where(place > after)
        query = query if slice is None else query.filter_by(slice=slice)
        with self._store.db.read() as db:
            fetch_image_session(db, id)
            return [record_of(row) for row in db.scalars(query.order_by(place).limit(limit))]

    def question(self, id: str, question_id: int) -> QuestionRow:
        with self._store.db.read() as db:
            return fetch_question(db, id, question_id)

    def just_listed(self, id: str, question_id: int) -> QuestionRow | None:
        """Spares an answer a read. The row may be stale, which `answer` allows for."""
        return self._listed(id).pop(question_id, None)

    def stored_answer(self, id: str, question_id: int) -> bytes:
        if (key := self.question(id, question_id).blob) is None:
            raise NotFoundError(f"question {question_id} has no answer")
        return self._store.blobs.get(key)

    def answer(self, question: QuestionRow, body: bytes) -> bool:
        """Returns once the answer is on disk, in any state, and says if the loop should look."""
        pixels = parse_npy(body, Rect.of(question).shape, "the answer")
        lit = ... if (mask := mask_of(question)) is None else mask
        require_finite(pixels[lit], "the answer")
        if question.blob is None:
            settings = self._settings(question.session_id)
            verdict = self._inspector.inspect(question, pixels, mask, settings)
            folder = f"sessions/{question.session_id}"
            key = self._store.blobs.put(f"{folder}/{question.slice}", body)
            keep_at_hand(key, pixels)
            try:
                question, is_news = self._commit(question, key, verdict, settings)
            except NotFoundError:  # the session was deleted meanwhile
                self._store.blobs.delete_folder(folder)
                raise
            if question.blob == key:
                meters.ANSWER_BYTES.observe(len(body))
                if is_news:
                    self._signals.send(question.session_id)
                return is_news
            self._store.blobs.delete(key)  # a twin of this request came first
        if not np.array_equal(pixels_of(question, self._store.blobs)[lit], pixels[lit]):
            raise ConflictError(f"question {question.id} was already answered with other values")
        return True

    def _commit(
        self, question: QuestionRow, key: str, verdict: Verdict, settings: SessionRequest
    ) -> tuple[QuestionRow, bool]:
        """Waking the loop for every answer of a round would double the time that each takes."""
        with self._store.db.write() as db:
            session = fetch(db, SessionRow, question.session_id, lock=True)
            row = fetch_question(db, session.id, question.id)
            if row.blob is None:
                row.blob, row.answered_at = key, now()
                if row.status in UNANSWERED:
                    _judge(db, session, row, verdict, settings)
            more = awaits_answers(db, session.id, row.slice, row.tile, row.round)
        return row, row.status != "answered" or not more

    def _read_settings(self, id: str) -> SessionRequest:
        with self._store.db.read() as db:
            return SessionRequest.model_validate(fetch(db, SessionRow, id).settings)


def _judge(
    db: Transaction,
    session: SessionRow,
    row: QuestionRow,
    verdict: Verdict,
    settings: SessionRequest,
) -> None:
    flaw, fingerprint = verdict
    if fingerprint and fingerprint == session.last_frame:
        flaw = COPY
    row.exposed = True
    if flaw and settings.check_frames:
        book_failure(db, session, row, f"the frame is {flaw}", refocus=flaw == OUT_OF_FOCUS)
        return
    if flaw:  # a plain script knows no retries, so it only gets a warning
        message = f"the answer to question {row.id} is {flaw}"
        db.add(EventRow(session_id=session.id, kind="warning", slice=row.slice, message=message))
    session.last_frame = fingerprint
    book_answer(session, row)

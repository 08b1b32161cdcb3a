"""The instrument's side of the loop: it fetches questions and hands in answers."""

from functools import lru_cache

import numpy as np
from sqlalchemy import select

from dwellwise.wire.sessions import Batch, QuestionRecord, SessionSettings
from models.imaging import InstrumentRow, QuestionRow
from models.sessions import EventRow, SessionRow
from services.core.arrays import parse_npy, require_finite
from services.core.errors import ConflictError, NotFoundError, is_full
from services.core.geometry import Rect
from services.imaging.instrument.dose_ledger import book_answer, book_failure
from services.imaging.instrument.inspection import Inspector
from services.imaging.kind import IMAGE, settings_of
from services.imaging.questions import (
    UNANSWERED,
    awaits_answers,
    fetch_question,
    keep_at_hand,
    mask_of,
    pixels_of,
    record_of,
)
from services.numerics.guards import COPY, OUT_OF_FOCUS, Verdict
from services.platform import meters
from services.platform.signals import Signals
from services.platform.storage.database import Transaction
from services.platform.storage.store import Store, fetch
from services.sessions.answers import Answer, take_answer
from services.sessions.states import pause_if_running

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
            session = IMAGE.fetch(db, id)
            instrument = db.get(InstrumentRow, session.instrument) if session.instrument else None
            query = open_ones.order_by(QuestionRow.number).limit(LARGEST_BATCH)
            rows = db.scalars(query).all() if session.state == "running" else []
        self._listed(id).clear()
        self._listed(id).update((row.id, row) for row in rows)
        face = instrument.face if instrument else None
        listed = {"questions": [record_of(row) for row in rows], "face": face}
        return Batch.model_validate(vars(session) | listed)

    def history(self, id: str, slice: int | None, after: int, limit: int) -> list[QuestionRecord]:
        # An expression, or SQLite walks the whole session by its key and skips the slice's index.
        place = QuestionRow.id if slice is None else QuestionRow.id + 0
        query = select(QuestionRow).filter_by(session_id=id).where(place > after)
        query = query if slice is None else query.filter_by(slice=slice)
        with self._store.db.read() as db:
            IMAGE.fetch(db, id)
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
        return self._store.read(key)

    def answer(self, question: QuestionRow, body: bytes) -> bool:
        """Returns once the answer is on disk, in any state, and says if the loop should look."""
        id = question.session_id
        frame = _Frame(self._store, self._inspector, self._settings(id), question, body)
        try:
            if not take_answer(self._store, question, frame):
                return True
        except OSError as error:
            if is_full(error):
                self._pause(id, f"an answer could not be stored, as {error.strerror}")
            raise
        meters.ANSWER_BYTES.observe(len(body))
        if frame.is_news:
            self._signals.send(id)
        return frame.is_news

    def _pause(self, id: str, trouble: str) -> None:
        with self._store.db.write() as db:
            session = fetch(db, SessionRow, id, lock=True)
            pause_if_running(db, session, f"{trouble}; make room and resume")
        self._signals.send(id)

    def _read_settings(self, id: str) -> SessionSettings:
        with self._store.db.read() as db:
            return settings_of(fetch(db, SessionRow, id))


class _Frame(Answer[QuestionRow]):
    def __init__(
        self,
        store: Store,
        inspector: Inspector,
        settings: SessionSettings,
        question: QuestionRow,
        body: bytes,
    ) -> None:
        self._store, self._inspector, self._settings = store, inspector, settings
        self.body, self.folder = body, str(question.slice)
        self._pixels = parse_npy(body, Rect.of(question).shape, "the answer")
        self._mask = mask_of(question)
        self._lit = ... if self._mask is None else self._mask
        require_finite(self._pixels[self._lit], "the answer")

    def prepare(self, question: QuestionRow) -> None:
        self._verdict = self._inspector.inspect(question, self._pixels, self._mask, self._settings)

    def record(
        self, db: Transaction, session: SessionRow, question: QuestionRow, key: str | None
    ) -> None:
        assert key
        if session.surface is not None and question.slice > session.surface:
            raise ConflictError(f"the cut to slice {question.slice} is not confirmed")
        question.blob = key
        keep_at_hand(key, self._pixels)
        if question.status in UNANSWERED:
            _judge(db, session, question, self._verdict, self._settings)
        # Waking the loop for every answer of a round would double the time that each takes.
        more = awaits_answers(db, session.id, question.slice, question.sector, question.round)
        self.is_news = question.status != "answered" or not more

    def repeats(self, question: QuestionRow) -> bool:
        earlier = pixels_of(question, self._store)
        return np.array_equal(earlier[self._lit], self._pixels[self._lit])


def _judge(
    db: Transaction,
    session: SessionRow,
    row: QuestionRow,
    verdict: Verdict,
    settings: SessionSettings,
) -> None:
    flaw, fingerprint = verdict
    if fingerprint and fingerprint == session.last_frame:
        flaw = COPY
    row.exposed = True
    if flaw and settings.check_frames:
        book_failure(db, session, row, f"the frame is {flaw}", refocus=flaw == OUT_OF_FOCUS)
        return
    if flaw:  # a plain script knows no retries, so it only gets a warning
        _warn_once_a_slice(db, row, flaw)
    session.last_frame = fingerprint
    book_answer(session, row)


def _warn_once_a_slice(db: Transaction, row: QuestionRow, flaw: str) -> None:
    here = {"session_id": row.session_id, "kind": "warning", "slice": row.slice}
    if not db.scalar(select(EventRow.id).filter_by(**here).where(EventRow.message.endswith(flaw))):
        db.add(EventRow(**here, message=f"the answer to question {row.id} is {flaw}"))

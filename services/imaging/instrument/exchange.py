"""The instrument's side of the loop: it fetches questions and hands in answers."""

from functools import lru_cache

import numpy as np
from sqlalchemy import bindparam, select

from dwellwise import npy
from dwellwise.wire.sessions import Batch, QuestionRecord, SessionSettings, Timing
from models.imaging import InstrumentRow, QuestionRow
from models.sessions import EventRow, SessionRow
from services.core.arrays import require_finite
from services.core.errors import ConflictError, NotFoundError, is_full
from services.imaging.costs import timed
from services.imaging.instrument.dose_ledger import book_answer, book_failure
from services.imaging.instrument.inspection import Inspector
from services.imaging.kind import IMAGE, settings_of
from services.imaging.questions import (
    UNANSWERED,
    awaits_answers,
    fetch_question,
    for_the_loop,
    keep_at_hand,
    mask_of,
    pixels_of,
    record_of,
    spread,
    values_in,
)
from services.numerics.guards import COPY, OUT_OF_FOCUS, Verdict
from services.platform import meters
from services.platform.signals import Signals
from services.platform.storage.database import Transaction
from services.platform.storage.store import Store, fetch
from services.sessions.answers import Answer, take_answer
from services.sessions.states import add_to_tally, pause_if_running

LARGEST_BATCH = 256

# Built once, as they run for every poll.
_STANDING = (
    select(SessionRow.kind, SessionRow.state, SessionRow.reason, SessionRow.surface, SessionRow.cut)
    .add_columns(SessionRow.slices_done, SessionRow.questions_issued, InstrumentRow.face)
    .outerjoin(InstrumentRow, InstrumentRow.name == SessionRow.instrument)
    .where(SessionRow.id == bindparam("id"))
)
_OPEN = (
    select(QuestionRow)
    .where(QuestionRow.session_id == bindparam("id"), QuestionRow.id > bindparam("after"))
    .where(QuestionRow.status.in_(UNANSWERED))
    .order_by(QuestionRow.number)
    .limit(LARGEST_BATCH)
)


class Exchange:
    def __init__(self, store: Store, signals: Signals) -> None:
        self._store, self._signals = store, signals
        self._inspector = Inspector(store)
        self._settings = lru_cache(maxsize=64)(self._read_settings)  # they never change
        self._listed = lru_cache(maxsize=64)(lambda _: dict[int, QuestionRow]())

    def batch(self, id: str, after: int = 0) -> Batch:
        with self._store.db.read() as db:
            standing = db.execute(_STANDING, {"id": id}).first()
            if standing is None or standing.kind != IMAGE.name:
                IMAGE.fetch(db, id)  # words the refusal
            assert standing
            is_running = standing.state == "running"
            is_asking = is_running and standing.questions_issued > after
            rows = db.scalars(_OPEN, {"id": id, "after": after}).all() if is_asking else []
        if not after:
            self._listed(id).clear()
        self._listed(id).update((row.id, row) for row in rows)
        is_cut_due = is_running and standing.surface == standing.slices_done - 1
        listed = {"questions": list(map(record_of, rows)), "is_cut_due": is_cut_due}
        return Batch.model_validate(standing._asdict() | listed)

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
        if (row := self.question(id, question_id)).blob is None:
            raise NotFoundError(f"question {question_id} has no answer")
        values = values_in(body := self._store.read(row.blob), row, "the stored answer")
        return body if values.ndim == 2 else npy.dumps(spread(values, row))

    def answer(self, question: QuestionRow, body: bytes, timing: Timing | None = None) -> bool:
        """Returns once the answer is on disk, in any state, and says if the loop should look."""
        id = question.session_id
        frame = _Frame(self._store, self._inspector, self._settings(id), question, body, timing)
        try:
            if not take_answer(self._store, question, frame):
                return True
        except OSError as error:
            if is_full(error):
                self._pause(id, f"an answer could not be stored, as {error.strerror}")
            raise
        meters.ANSWER_BYTES.observe(len(body))
        if frame.is_news:
            self._signals.send(id if frame.is_rejected else for_the_loop(id))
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
        timing: Timing | None,
    ) -> None:
        self._store, self._inspector, self._settings = store, inspector, settings
        self._sent, self._timing, self.folder = body, timing, str(question.slice)
        self._mask, values = mask_of(question), values_in(body, question, "the answer")
        self._lit = ... if self._mask is None else self._mask
        values = values[self._lit] if values.ndim == 2 else values
        require_finite(values, "the answer")
        self.body = body if self._mask is None else npy.dumps(values)
        self._pixels = spread(values, question)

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
        if self._timing:
            add_to_tally(session, timed(question, self._timing, self._settings.instrument))
        if question.status in UNANSWERED:
            _judge(db, session, question, self._verdict, self._settings)
        # Waking the loop for every answer of a round would double the time that each takes.
        more = awaits_answers(db, session.id, question.slice, question.sector, question.round)
        self.is_rejected = question.status != "answered"
        self.is_news = self.is_rejected or not more

    def repeats(self, question: QuestionRow) -> bool:
        assert question.blob
        if self._mask is not None:  # release 0.1.0 stored the unlit pixels too
            self._store.mend(question.blob, self._sent)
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

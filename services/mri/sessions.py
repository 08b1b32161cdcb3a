"""K-space sessions in the database. An answer, its posterior and the next question commit
together, so a restarted server has nothing to catch up on."""

from collections.abc import Callable

import numpy as np
from sqlalchemy import delete, select

from dwellwise import npy
from dwellwise.wire.kspace import KspaceInfo, KspaceRequest, LineQuestion, SimulatedScanner
from dwellwise.wire.sessions import ENDED
from models.jobs import JobRow
from models.mri import LineQuestionRow
from models.sessions import PosteriorRow, SessionRow
from services.core.arrays import pack, unpack
from services.core.errors import InvalidError, NotFoundError
from services.core.stored import as_stored
from services.mri.answers import parse_lines
from services.mri.kind import KSPACE, start_scanner
from services.mri.masks import designer_for, require_lines
from services.mri.series import SeriesStore
from services.numerics.design.sequence import Belief, central_lines
from services.platform.storage.database import Transaction
from services.platform.storage.store import Caller, Store
from services.sessions.answers import Answer, fetch_question, take_answer
from services.sessions.lifecycle import Sessions
from services.sessions.states import set_state


class KspaceSessions:
    def __init__(self, store: Store) -> None:
        self._store = store

    def create(
        self, sessions: Sessions, caller: Caller, request: KspaceRequest, key: str | None
    ) -> KspaceInfo:
        def build(row: SessionRow) -> Callable[[Transaction], None]:
            settings = self._settled(request)
            height = settings.instrument.height
            require_lines(settings.lines, [("the scanner", height)])
            row.kind, row.name, row.settings = KSPACE.name, settings.name, settings.model_dump()

            def add_rest(db: Transaction) -> None:
                _ask(db, row, central_lines(height, settings.lines), None)
                start_scanner(db, row)

            return add_rest

        return self.info(sessions.create(caller, request, key, build))

    def info(self, id: str) -> KspaceInfo:
        with self._store.db.read() as db:
            return _describe(db, KSPACE.fetch(db, id))

    def page(self, limit: int, offset: int) -> list[KspaceInfo]:
        query = (
            select(SessionRow).filter_by(kind=KSPACE.name).order_by(SessionRow.created_at.desc())
        )
        with self._store.db.read() as db:
            return [_describe(db, row) for row in db.scalars(query.limit(limit).offset(offset))]

    def history(self, id: str) -> list[LineQuestion]:
        with self._store.db.read() as db:
            return [
                LineQuestion.model_validate(row) for row in _questions(db, KSPACE.fetch(db, id))
            ]

    def belief(self, id: str) -> tuple[KspaceRequest, Belief]:
        with self._store.db.read() as db:
            settings, belief = _settings(db, id), _belief(db, id)
        if belief is None:
            raise NotFoundError(f"session {id} has measured no line yet")
        return settings, belief

    def answer_shape(self, id: str, question_id: int) -> tuple[int, int]:
        with self._store.db.read() as db:
            width = _settings(db, id).instrument.width
            return len(fetch_question(db, KSPACE, LineQuestionRow, id, question_id).lines), width

    def stored_answer(self, id: str, question_id: int) -> bytes:
        with self._store.db.read() as db:
            if (key := fetch_question(db, KSPACE, LineQuestionRow, id, question_id).blob) is None:
                raise NotFoundError(f"question {question_id} has no answer yet")
        return self._store.read(key)

    def answer(self, id: str, question_id: int, body: bytes) -> KspaceInfo:
        """Returns once the answer is on disk. An issued question takes one in any state."""
        with self._store.db.read() as db:
            settings, last = _settings(db, id), _belief(db, id)
            asked = fetch_question(db, KSPACE, LineQuestionRow, id, question_id)
        take_answer(self._store, asked, _Lines(self._store, settings, last, asked, body))
        return self.info(id)

    def _settled(self, request: KspaceRequest) -> KspaceRequest:
        """With the size and the slice of the series that it names."""
        scanner = request.instrument
        if not isinstance(scanner, SimulatedScanner) or scanner.series is None:
            return request
        series_store = SeriesStore(self._store)
        series = series_store.info(scanner.series)
        number = series.slices // 2 if scanner.slice is None else scanner.slice
        if not series_store.kspace(series.id, number).any():
            raise InvalidError(f"slice {number} of the series holds nothing but zeros")
        found = {"slice": number, "height": series.height, "width": series.width}
        return request.model_copy(update={"instrument": scanner.model_copy(update=found)})


class _Lines(Answer[LineQuestionRow]):
    def __init__(
        self,
        store: Store,
        settings: KspaceRequest,
        last: Belief | None,
        question: LineQuestionRow,
        body: bytes,
    ) -> None:
        self._store, self._settings, self._last, self.body = store, settings, last, body
        self._values = parse_lines(body, (len(question.lines), settings.instrument.width), last)

    def prepare(self, question: LineQuestionRow) -> None:
        settings, designer = self._settings, designer_for(self._settings)
        if self._last:
            belief = designer.updated(self._last, question.lines, self._values)
        else:
            belief = designer.first(settings.instrument.height, question.lines, self._values)
        left = settings.lines - int(belief.mask.sum())
        self._next = designer.best_lines(belief, min(settings.batch, left))
        self._bound, self._packed = designer.bound(belief), pack(vars(belief))

    def record(
        self, db: Transaction, session: SessionRow, question: LineQuestionRow, key: str | None
    ) -> None:
        db.execute(delete(PosteriorRow).filter_by(session_id=session.id))
        db.add(PosteriorRow(session_id=session.id, round=question.id, arrays=self._packed))
        question.blob, question.bound, session.version = key, self._bound, question.id
        if session.state not in ENDED:
            _ask(db, session, *self._next)

    def repeats(self, question: LineQuestionRow) -> bool:
        assert question.blob
        return np.array_equal(npy.loads(self._store.read(question.blob)), self._values)


def _ask(db: Transaction, session: SessionRow, lines: list[int], gain: float | None) -> None:
    if not lines:
        return set_state(db, session, "finished", "every line of the budget is measured")
    session.questions_issued += 1
    db.add(
        LineQuestionRow(session_id=session.id, id=session.questions_issued, lines=lines, gain=gain)
    )
    return None


def _settings(db: Transaction, id: str) -> KspaceRequest:
    return as_stored(KspaceRequest, KSPACE.fetch(db, id).settings)


def _belief(db: Transaction, id: str) -> Belief | None:
    packed = db.scalar(select(PosteriorRow.arrays).filter_by(session_id=id))
    return Belief(**unpack(packed)) if packed else None


def _questions(db: Transaction, session: SessionRow) -> list[LineQuestionRow]:
    query = select(LineQuestionRow).filter_by(session_id=session.id)
    return list(db.scalars(query.order_by(LineQuestionRow.id)))


def _describe(db: Transaction, session: SessionRow) -> KspaceInfo:
    questions = _questions(db, session)
    jobs = select(JobRow).filter_by(session_id=session.id, kind="scan")
    return KspaceInfo.model_validate(
        vars(session)
        | {
            "settings": as_stored(KspaceRequest, session.settings),
            "measured": [line for row in questions if row.blob for line in row.lines],
            "question": questions[-1] if session.state == "running" else None,
            "scanner": db.scalar(jobs.order_by(JobRow.created_at.desc()).limit(1)),
        }
    )

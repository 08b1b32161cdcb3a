"""K-space sessions in the database. An answer, its posterior and the next question commit
together, so a restarted server has nothing to catch up on."""

from collections.abc import Callable

import numpy as np
from sqlalchemy import delete, select

from dwellwise import npy
from dwellwise.wire.kspace import KspaceInfo, KspaceRequest, LineQuestion, SimulatedScanner
from dwellwise.wire.sessions import ENDED
from models.base import now
from models.jobs import JobRow
from models.kspace import LineQuestionRow
from models.sessions import PosteriorRow, SessionRow
from services.arrays import pack, unpack
from services.design.sequence import Belief, central_lines
from services.errors import ConflictError, InvalidError, NotFoundError
from services.kspace.answers import parse_lines
from services.kspace.calling import KIND, call_scanner
from services.kspace.masks import designer_for, require_lines
from services.kspace.shelf import Shelf
from services.sessions import Sessions, set_state
from services.storage.database import Transaction
from services.storage.store import Caller, Store, fetch


class Scans:
    def __init__(self, store: Store) -> None:
        self._store = store

    def create(
        self, sessions: Sessions, caller: Caller, request: KspaceRequest, key: str | None
    ) -> KspaceInfo:
        def build(row: SessionRow) -> Callable[[Transaction], None]:
            settings = self._settled(request)
            height = settings.instrument.height
            require_lines(settings.lines, [("the scanner", height)])
            row.kind, row.name, row.settings = KIND, settings.name, settings.model_dump()

            def add_rest(db: Transaction) -> None:
                _ask(db, row, central_lines(height, settings.lines), None)
                call_scanner(db, row)

            return add_rest

        return self.info(sessions.create(caller, request, key, build))

    def info(self, id: str) -> KspaceInfo:
        with self._store.db.read() as db:
            return _describe(db, _fetch_scan(db, id))

    def page(self, limit: int, offset: int) -> list[KspaceInfo]:
        query = select(SessionRow).filter_by(kind=KIND).order_by(SessionRow.created_at.desc())
        with self._store.db.read() as db:
            return [_describe(db, row) for row in db.scalars(query.limit(limit).offset(offset))]

    def history(self, id: str) -> list[LineQuestion]:
        with self._store.db.read() as db:
            return [LineQuestion.model_validate(row) for row in _questions(db, _fetch_scan(db, id))]

    def belief(self, id: str) -> tuple[KspaceRequest, Belief]:
        with self._store.db.read() as db:
            settings, belief = _settings(db, id), _belief(db, id)
        if belief is None:
            raise NotFoundError(f"session {id} has measured no line yet")
        return settings, belief

    def answer_shape(self, id: str, question_id: int) -> tuple[int, int]:
        with self._store.db.read() as db:
            width = _settings(db, id).instrument.width
            return len(_fetch_question(db, id, question_id).lines), width

    def stored_answer(self, id: str, question_id: int) -> bytes:
        with self._store.db.read() as db:
            _fetch_scan(db, id)
            if (key := _fetch_question(db, id, question_id).blob) is None:
                raise NotFoundError(f"question {question_id} has no answer yet")
        return self._store.blobs.get(key)

    def answer(self, id: str, question_id: int, body: bytes) -> KspaceInfo:
        """Returns once the answer is on disk. An issued question takes one in any state."""
        with self._store.db.read() as db:
            settings, last = _settings(db, id), _belief(db, id)
            asked = _fetch_question(db, id, question_id)
        values = parse_lines(body, (len(asked.lines), settings.instrument.width), last)
        is_new = asked.blob is None and self._take(settings, last, asked, values, body)
        if not is_new and not np.array_equal(npy.loads(self.stored_answer(id, asked.id)), values):
            raise ConflictError(f"question {question_id} was already answered with other values")
        return self.info(id)

    def _take(
        self,
        settings: KspaceRequest,
        last: Belief | None,
        asked: LineQuestionRow,
        values: np.ndarray,
        body: bytes,
    ) -> bool:
        """False if another answer came first. The mathematics stays outside the write lock."""
        id, designer = asked.session_id, designer_for(settings)
        if last:
            belief = designer.updated(last, asked.lines, values)
        else:
            belief = designer.first(settings.instrument.height, asked.lines, values)
        left = settings.lines - int(belief.mask.sum())
        lines, gain = designer.best_lines(belief, min(settings.batch, left))
        bound, packed = designer.bound(belief), pack(vars(belief))
        key = self._store.blobs.put(f"sessions/{id}/answers", body)
        with self._store.db.write() as db:
            session = fetch(db, SessionRow, id, lock=True)
            if is_first := session.version < asked.id:
                db.execute(delete(PosteriorRow).filter_by(session_id=id))
                db.add_all([asked, PosteriorRow(session_id=id, round=asked.id, arrays=packed)])
                asked.blob, asked.answered_at, asked.bound = key, now(), bound
                session.version = asked.id
                if session.state not in ENDED:
                    _ask(db, session, lines, gain)
        if not is_first:
            self._store.blobs.delete(key)
        return is_first

    def _settled(self, request: KspaceRequest) -> KspaceRequest:
        """With the size and the slice of the series that it names."""
        scanner = request.instrument
        if not isinstance(scanner, SimulatedScanner) or scanner.series is None:
            return request
        shelf = Shelf(self._store)
        series = shelf.info(scanner.series)
        number = series.slices // 2 if scanner.slice is None else scanner.slice
        if not shelf.kspace(series.id, number).any():
            raise InvalidError(f"slice {number} of the series holds nothing but zeros")
        found = {"slice": number, "height": series.height, "width": series.width}
        return request.model_copy(update={"instrument": scanner.model_copy(update=found)})


def _ask(db: Transaction, session: SessionRow, lines: list[int], gain: float | None) -> None:
    if not lines:
        return set_state(db, session, "finished", "every line of the budget is measured")
    session.questions_issued += 1
    db.add(
        LineQuestionRow(session_id=session.id, id=session.questions_issued, lines=lines, gain=gain)
    )
    return None


def _fetch_scan(db: Transaction, id: str) -> SessionRow:
    if (row := fetch(db, SessionRow, id)).kind != KIND:
        raise ConflictError(f"session {id} is of kind {row.kind}, and measures no k-space")
    return row


def _fetch_question(db: Transaction, id: str, number: int) -> LineQuestionRow:
    if (row := db.get(LineQuestionRow, (id, number))) is None:
        raise NotFoundError(f"session {id} has no question {number}")
    return row


def _settings(db: Transaction, id: str) -> KspaceRequest:
    return KspaceRequest.model_validate(_fetch_scan(db, id).settings)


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
            "measured": [line for row in questions if row.blob for line in row.lines],
            "question": questions[-1] if session.state == "running" else None,
            "scanner": db.scalar(jobs.order_by(JobRow.created_at.desc()).limit(1)),
        }
    )

"""The life of a session of any kind: its record, its states, its events and posteriors."""

import hashlib
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from pydantic import BaseModel
from sqlalchemy import ColumnElement, delete, func, select

from dwellwise.wire.sessions import ENDED, Event, PosteriorInfo, SessionInfo, State
from models.jobs import JobRow
from models.labels import MarkRow
from models.sessions import LONGEST_SEARCHED, EventRow, PosteriorRow, SessionRow
from services.core.arrays import unpack
from services.core.errors import ConflictError, NotFoundError
from services.platform.signals import Signals
from services.platform.storage.database import Transaction
from services.platform.storage.store import Caller, Store, fetch
from services.sessions.kinds import Kind
from services.sessions.states import OPEN, require_unended, set_state

MOST_OPEN = 500
NEWEST_FIRST = SessionRow.created_at.desc(), SessionRow.id.desc()


def _news(row: SessionRow) -> tuple[object, ...]:
    return row.state, row.questions_issued, row.surface


def _repeat_in_columns(row: SessionRow) -> None:
    words = row.name, row.instrument, row.settings.get("policy"), row.settings.get("scorer")
    row.searched = " ".join(filter(None, words)).casefold()[:LONGEST_SEARCHED]
    row.is_simulated = row.settings.get("instrument", {}).get("driver") == "simulated"


class Sessions:
    def __init__(self, store: Store, signals: Signals, kinds: Iterable[Kind]) -> None:
        self._store, self._signals = store, signals
        self._kinds = {kind.name: kind for kind in kinds}
        self.most_open = MOST_OPEN

    def create(
        self,
        caller: Caller,
        request: BaseModel,
        idempotency_key: str | None,
        build: Callable[[SessionRow], Callable[[Transaction], None]],
    ) -> str:
        """Record a new session, or return the one that the key already made.

        `build` fills in the row, and returns what adds the session's other rows to its transaction.
        """
        if idempotency_key:  # namesakes in two groups are two callers
            idempotency_key = f"{caller.group}\n{idempotency_key}"
        digest = hashlib.sha256(request.model_dump_json(exclude_unset=True).encode()).hexdigest()
        with self._store.db.read() as db:  # before `build`, which may be slow
            if earlier := self._admit(db, caller, idempotency_key, digest):
                return earlier
        row = SessionRow(idempotency_key=idempotency_key, request_digest=digest, **vars(caller))
        add_rest = build(row)
        _repeat_in_columns(row)
        with self._store.db.write() as db:
            self._store.db.lock(db, f"sessions of {caller.group}")
            if twin := self._admit(db, caller, idempotency_key, digest):
                return twin
            db.add(row)
            db.flush()
            add_rest(db)
        return row.id

    def _admit(self, db: Transaction, caller: Caller, key: str | None, digest: str) -> str | None:
        """Gives the session that the key already made, or else checks that there is room."""
        made = select(SessionRow).filter_by(owner=caller.owner, idempotency_key=key)
        if key and (row := db.scalar(made)):
            if row.request_digest != digest:
                raise ConflictError("this Idempotency-Key was already used with another request")
            return row.id
        unended = select(func.count(SessionRow.id)).where(SessionRow.state.in_(OPEN))
        if db.execute(unended.filter_by(group=caller.group)).scalar_one() >= self.most_open:
            raise ConflictError(
                f"a group may have {self.most_open} sessions running or paused; end one first"
            )
        return None

    def info(self, id: str) -> SessionInfo:
        with self._store.db.read() as db:
            return self.describe(fetch(db, SessionRow, id))

    def page(self, state: State | None, limit: int, offset: int) -> list[SessionInfo]:
        wanted = [SessionRow.state == state] if state else []
        with self._store.db.read() as db:
            return self.page_of(db, wanted, NEWEST_FIRST, limit, offset)

    def describe(self, row: SessionRow) -> SessionInfo:
        return self._kinds[row.kind].describe(row)

    def page_of(
        self,
        db: Transaction,
        wanted: Sequence[ColumnElement[bool]],
        order: Sequence[ColumnElement[Any]],
        limit: int,
        offset: int,
    ) -> list[SessionInfo]:
        """Picks the ids first, as sorting whole rows would carry every session's settings along."""
        ids = select(SessionRow.id).where(*wanted).order_by(*order).limit(limit).offset(offset)
        rows = db.scalars(select(SessionRow).where(SessionRow.id.in_(ids)).order_by(*order))
        return [self.describe(row) for row in rows]

    @contextmanager
    def changing(self, id: str) -> Iterator[tuple[Transaction, SessionRow]]:
        """A transaction that holds the session's row. Waiters hear of what concerns them."""
        with self._store.db.write() as db:
            row = fetch(db, SessionRow, id, lock=True)
            before = _news(row)
            yield db, row
        if _news(row) != before:
            self._signals.send(id)

    def change_state(self, id: str, state: State, reason: str | None = None) -> SessionInfo:
        """Asking for the state that a session is in changes nothing. An ended one stays so."""
        with self.changing(id) as (db, row):
            if row.state != state:
                require_unended(row)
                if state == "running":
                    self._kinds[row.kind].resume(db, row)
                else:
                    set_state(db, row, state, reason)
            return self.describe(row)

    def delete(self, id: str) -> None:
        def check(db: Transaction) -> list[str]:
            if (state := fetch(db, SessionRow, id, lock=True).state) not in ENDED:
                raise ConflictError(f"the session is {state}; cancel it before deleting it")
            return [f"sessions/{id}"]

        def remove_rows(db: Transaction) -> None:
            db.execute(delete(SessionRow).filter_by(id=id))
            db.execute(delete(JobRow).filter_by(session_id=id))
            db.execute(delete(MarkRow).filter_by(session_id=id, specimen_id=None))

        self._store.trash.erase(check, remove_rows)

    def events(self, id: str, after: int, limit: int) -> list[Event]:
        query = select(EventRow).filter_by(session_id=id).where(EventRow.id > after)
        with self._store.db.read() as db:
            fetch(db, SessionRow, id)
            rows = db.scalars(query.order_by(EventRow.id).limit(limit))
            return [Event.model_validate(row) for row in rows]

    def posteriors(self, id: str, slice: int | None, after: int, limit: int) -> list[PosteriorInfo]:
        query = select(PosteriorRow).filter_by(session_id=id).where(PosteriorRow.id > after)
        query = query if slice is None else query.filter_by(slice=slice)
        with self._store.db.read() as db:
            fetch(db, SessionRow, id)
            rows = db.scalars(query.order_by(PosteriorRow.id).limit(limit))
            return [PosteriorInfo.model_validate(vars(row) | {"tile": row.sector}) for row in rows]

    def posterior_npz(self, id: str, posterior_id: int) -> bytes:
        query = select(PosteriorRow.arrays).filter_by(session_id=id, id=posterior_id)
        with self._store.db.read() as db:
            if (packed := db.scalar(query)) is None:
                raise NotFoundError(f"session {id!r} keeps no posterior {posterior_id}")
        buffer = io.BytesIO()
        np.savez_compressed(buffer, allow_pickle=False, **unpack(packed))
        return buffer.getvalue()

"""The instruments that bridges have announced. One session owns each, and the others queue."""

from sqlalchemy import Select, select

from dwellwise.wire.instruments import Capabilities, InstrumentInfo
from dwellwise.wire.sessions import ENDED
from models.acquisition import InstrumentRow
from models.base import now
from models.sessions import SessionRow
from services.errors import NotFoundError
from services.storage.database import Transaction
from services.storage.store import Store


def why_queued(db: Transaction, session: SessionRow) -> str | None:
    """A paused session keeps its instrument: its specimen is still under the beam."""
    if session.instrument is None or session.state in ENDED:
        return None
    owner = db.scalar(_queue(session.instrument).limit(1))
    return None if owner == session.id else f"session {owner} owns {session.instrument}"


class Roster:
    def __init__(self, store: Store) -> None:
        self._store = store

    def announce(self, name: str, capabilities: Capabilities) -> None:
        declared = capabilities.model_dump(mode="json") | {"confirms": True}
        with self._store.db.write() as db:
            db.merge(InstrumentRow(name=name, capabilities=declared, announced_at=now()))

    def info(self, name: str) -> InstrumentInfo:
        with self._store.db.read() as db:
            if (row := db.get(InstrumentRow, name)) is None:
                raise NotFoundError(f"no `dwellwise bridge` has announced an instrument {name!r}")
            return _describe(db, row)

    def page(self, limit: int, offset: int) -> list[InstrumentInfo]:
        query = select(InstrumentRow).order_by(InstrumentRow.name).limit(limit).offset(offset)
        with self._store.db.read() as db:
            return [_describe(db, row) for row in db.scalars(query)]


def _queue(name: str) -> Select[str]:
    unended = select(SessionRow.id).where(SessionRow.state.not_in(ENDED))
    return unended.filter_by(instrument=name).order_by(SessionRow.created_at, SessionRow.id)


def _describe(db: Transaction, row: InstrumentRow) -> InstrumentInfo:
    return InstrumentInfo.model_validate(vars(row) | {"queue": db.scalars(_queue(row.name)).all()})

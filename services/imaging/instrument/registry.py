"""The instruments that bridges have announced. One session owns each, and the others queue.

An instrument serves every group, unless the newest key that was made for it names one.
"""

from sqlalchemy import Select, bindparam, func, select

from dwellwise.wire.instruments import ANOTHER_GROUP, Capabilities, InstrumentInfo
from dwellwise.wire.sessions import ENDED
from models.access import KeyRow
from models.base import now
from models.imaging import InstrumentRow
from models.sessions import SessionRow
from services.core.errors import NotFoundError
from services.platform.access.groups import confined_to, confinement
from services.platform.storage.database import Transaction
from services.platform.storage.store import Store

_RESERVED_FOR = (
    select(KeyRow.group)
    .where(KeyRow.role == "instrument", KeyRow.name == InstrumentRow.name)
    .order_by(KeyRow.created_at.desc())
    .limit(1)
    .scalar_subquery()
)
# Built once, as it runs for every poll and claim.
_QUEUE = (
    select(SessionRow.id, SessionRow.group)
    .where(SessionRow.instrument == bindparam("name"), *(SessionRow.state != end for end in ENDED))
    .order_by(SessionRow.created_at, SessionRow.id)
)


def why_queued(db: Transaction, session: SessionRow) -> str | None:
    """A paused session keeps its instrument: its specimen is still under the beam."""
    if session.instrument is None or session.state in ENDED:
        return None
    owner = next(iter(_queue(db, session.instrument, session.group)), session.id)
    if owner == session.id:
        return None
    named = "another group's session" if owner == ANOTHER_GROUP else f"session {owner}"
    return f"{named} owns {session.instrument}"


class InstrumentRegistry:
    def __init__(self, store: Store) -> None:
        self._store = store

    def announce(self, name: str, capabilities: Capabilities) -> None:
        declared = capabilities.model_dump(mode="json") | {"confirms": True}
        with self._store.db.write() as db:
            db.merge(InstrumentRow(name=name, capabilities=declared, announced_at=now()))

    def info(self, name: str) -> InstrumentInfo:
        with self._store.db.read() as db:
            if (row := db.scalar(_within_reach().filter_by(name=name))) is None:
                raise NotFoundError(f"no `dwellwise bridge` has announced an instrument {name!r}")
            return _describe(db, row)

    def page(self, limit: int, offset: int) -> list[InstrumentInfo]:
        query = _within_reach().order_by(InstrumentRow.name).limit(limit).offset(offset)
        with self._store.db.read() as db:
            return [_describe(db, row) for row in db.scalars(query)]


def _within_reach() -> Select[InstrumentRow]:
    query, group = select(InstrumentRow), confinement()
    return query.where(func.coalesce(_RESERVED_FOR, group) == group) if group else query


def _queue(db: Transaction, name: str, reader: str | None) -> list[str]:
    """Every group's sessions take their turn, but only the reader's group's are named."""
    with confined_to(None):
        rows = db.execute(_QUEUE, {"name": name}).all()
    return [id if reader in (None, group) else ANOTHER_GROUP for id, group in rows]


def _describe(db: Transaction, row: InstrumentRow) -> InstrumentInfo:
    return InstrumentInfo.model_validate(vars(row) | {"queue": _queue(db, row.name, confinement())})

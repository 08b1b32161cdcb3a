"""The instruments that bridges have announced. One bridge drives each.

An instrument serves every group, unless the newest key that was made for it names one.
"""

from sqlalchemy import Select, func, select

from dwellwise.wire.instruments import ANOTHER_GROUP, Announcement, InstrumentInfo
from dwellwise.wire.sessions import ENDED
from models.access import KeyRow
from models.base import now
from models.imaging import InstrumentRow
from models.sessions import SessionRow
from services.core.errors import ConflictError, NotFoundError
from services.imaging.instrument.handshake import doubt_cut
from services.imaging.instrument.ownership import FACE_LOST, has_begun, queue_of
from services.platform.access.groups import confined_to, confinement
from services.platform.signals import Signals
from services.platform.storage.database import Transaction
from services.platform.storage.store import Store
from services.sessions.states import pause_if_running, set_state

SHOWN_ID = 8  # characters of a bridge's id

_RESERVED_FOR = (
    select(KeyRow.group)
    .where(KeyRow.role == "instrument", KeyRow.name == InstrumentRow.name)
    .order_by(KeyRow.created_at.desc())
    .limit(1)
    .scalar_subquery()
)


class InstrumentRegistry:
    def __init__(self, store: Store, signals: Signals) -> None:
        self._store, self._signals = store, signals

    def announce(self, name: str, told: Announcement) -> None:
        with self._store.db.write() as db, confined_to(None):
            self._store.db.lock(db, f"instrument {name}")
            owner = next(iter(queue_of(db, name)), None)
            if owner:
                db.refresh(owner, with_for_update=True)
            if (row := db.get(InstrumentRow, name, with_for_update=True)) is None:
                db.add(row := InstrumentRow(name=name, face=0))
            if told.claimant and row.claimant not in (None, told.claimant):
                _replace(db, row, told, owner)
            row.claimant = told.claimant or row.claimant
            row.capabilities = told.declared().model_dump(mode="json") | {"confirms": True}
            row.announced_at = now()
            if told.face > row.face:
                row.face, row.cut_in_doubt = told.face, told.cut_in_doubt
                if owner:
                    _stop_outdated(db, owner)
        if owner:
            self._signals.send(owner.id)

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


def _describe(db: Transaction, row: InstrumentRow) -> InstrumentInfo:
    """Every group's sessions take their turn, but only the reader's group's are named."""
    reader = confinement()
    queue = [e.id if reader in (None, e.group) else ANOTHER_GROUP for e in queue_of(db, row.name)]
    return InstrumentInfo.model_validate(vars(row) | {"queue": queue})


def _replace(
    db: Transaction, row: InstrumentRow, told: Announcement, owner: SessionRow | None
) -> None:
    """The new bridge names the old one, so an option left in a script takes nothing over again."""
    if told.replaces != (id := str(row.claimant)[:SHOWN_ID]):
        raise ConflictError(
            f"another bridge drives {row.name}. Give each microscope a name of its own. If this "
            "one has a new PC or state folder, stop the old bridge, and start this one with "
            f"--replace {id}"
        )
    if owner and owner.cut == "begun":
        doubt_cut(db, owner, "its bridge was replaced")
    elif owner:
        why = "check that the same specimen lies under the beam, and resume"
        pause_if_running(db, owner, f"the bridge of {row.name} was replaced; {why}")


def _stop_outdated(db: Transaction, owner: SessionRow) -> None:
    if owner.state in ENDED:
        return
    if has_begun(owner):
        owner.is_face_lost, owner.cut = True, None
        set_state(db, owner, "paused", FACE_LOST)
    else:
        why = "check that this session's specimen is loaded, and resume it"
        pause_if_running(db, owner, f"the instrument has done work that the server forgot; {why}")

"""Gives each piece of work to one replica, until that replica falls silent.

Every replica counts up a heartbeat. One that sees another's stand still deletes its row, and its
leases go with the row. Each times this on its own clock, so no two clocks need agree.
"""

import logging
import time
from contextlib import suppress

from sqlalchemy import delete, select, update
from sqlalchemy.exc import IntegrityError

from models.base import new_id
from models.leases import LeaseRow, ReplicaRow
from services.core.errors import UnavailableError
from services.platform.storage.database import Database, Transaction

LAPSE_S = 5.0

log = logging.getLogger(__name__)


class LeaseLostError(Exception):
    """Another replica may be doing this work now."""


def require_lease(db: Transaction, name: str, replica_id: str) -> None:
    """Fences a write: the lease cannot pass to another replica before the transaction ends."""
    held = select(LeaseRow.name).filter_by(name=name, replica_id=replica_id)
    if db.scalar(held.with_for_update(read=True)) is None:
        raise LeaseLostError(name)


class Leases:
    def __init__(self, db: Database, replica_id: str | None = None) -> None:
        self.replica_id, self._db = replica_id or new_id(), db
        self._held: set[str] = set()
        self._unwanted: set[str] = set()
        self._beat_at = 0.0
        self._first_seen: dict[tuple[str, int], float] = {}

    def start(self) -> None:
        if not self._db.is_shared:  # whoever is on record has died
            with self._db.write() as db:
                db.execute(delete(ReplicaRow))
        self.beat()

    def stop(self) -> None:
        """Others may take over at once."""
        with suppress(UnavailableError), self._db.write() as db:
            db.execute(delete(ReplicaRow).filter_by(id=self.replica_id))

    def acquire(self, name: str) -> bool:
        """Whether this replica holds the lease, which it takes if it is free."""
        self._unwanted.discard(name)
        with self._db.read() as db:
            holder = db.scalar(select(LeaseRow.replica_id).filter_by(name=name))
        if holder is None:
            with suppress(IntegrityError):  # another came first, or we are taken for dead
                with self._db.write() as db:
                    db.add(LeaseRow(name=name, replica_id=self.replica_id))
                holder = self.replica_id
        (self._held.add if holder == self.replica_id else self._held.discard)(name)
        return holder == self.replica_id

    def release(self, name: str) -> None:
        """If the database is away, a later heartbeat sees to it."""
        self._held.discard(name)
        try:
            with self._db.write() as db:
                db.execute(delete(LeaseRow).filter_by(name=name, replica_id=self.replica_id))
        except UnavailableError:
            self._unwanted.add(name)

    def holds(self, name: str) -> bool:
        """As of the last heartbeat, with no query. To be sure, use `require`."""
        return name in self._held

    def require(self, db: Transaction, name: str) -> None:
        require_lease(db, name, self.replica_id)

    def beat(self) -> None:
        """Call every second where the database is shared."""
        mine = update(ReplicaRow).filter_by(id=self.replica_id).values(beats=ReplicaRow.beats + 1)
        held_before = set(self._held)
        with self._db.write() as db:
            if db.scalar(mine.returning(ReplicaRow.id)) is None:
                db.add(ReplicaRow(id=self.replica_id))
            beats = db.execute(select(ReplicaRow.id, ReplicaRow.beats)).all()
            on_record = set(db.scalars(select(LeaseRow.name).filter_by(replica_id=self.replica_id)))
        self._held -= held_before - on_record
        for name in list(self._unwanted):
            self._unwanted.discard(name)
            self.release(name)
        now = time.monotonic()
        if now - self._beat_at > LAPSE_S / 2:  # the silence may be ours, or the database's
            self._first_seen.clear()
        self._beat_at = now
        self._first_seen = {(id, n): self._first_seen.get((id, n), now) for id, n in beats}
        for (id, count), since in self._first_seen.items():
            if now - since >= LAPSE_S:
                self._evict(id, count)

    def _evict(self, id: str, beats: int) -> None:
        log.warning("replica %s has been silent for %.0f s; its work is free", id, LAPSE_S)
        with self._db.write() as db:
            db.execute(delete(ReplicaRow).filter_by(id=id, beats=beats))

"""Reads all that a store holds, to find damage before a user does, and repairs it from a backup."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import batched
from pathlib import Path

from sqlalchemy import Connection, text

from services.backup.folder import CHUNK, THREADS, blobs_in, copy_blob
from services.core.progress import Progress
from services.platform.storage.damage import holdings, holdings_of, report_damage, report_repair
from services.platform.storage.store import Store


@dataclass
class Verified:
    blobs: int = 0
    damaged: list[str] = field(default_factory=list)
    repaired: list[str] = field(default_factory=list)


def verify(store: Store, backups: Path | None, tell: Progress) -> Verified:
    """Servers may go on working. `backups` is a folder of them."""
    store.check()
    verified, suspects = Verified(), list[str]()
    with store.db.read() as db, ThreadPoolExecutor(THREADS) as pool:
        if not store.db.is_shared:
            verified.damaged += _faults_of_sqlite(db.connection())
        total = sum(1 for _ in holdings(db.connection()))
        for batch in batched((each.key for each in holdings(db.connection())), CHUNK, strict=False):
            is_lost = pool.map(lambda key: store.blobs.intact(key) is None, batch)
            suspects += (key for key, lost in zip(batch, is_lost, strict=True) if lost)
            verified.blobs += len(batch)
            tell(verified.blobs / total)
    for keys in batched(suspects, CHUNK, strict=False):
        for holding in holdings_of(store.db, list(keys)):
            if (
                backups
                and copy_blob(blobs_in(backups).intact, store.blobs, holding.key) is not None
            ):
                verified.repaired.append(report_repair(store.db, holding))
            else:
                verified.damaged.append(report_damage(store.db, holding))
    return verified


def _faults_of_sqlite(connection: Connection) -> list[str]:
    faults = connection.scalars(text("PRAGMA quick_check"))
    return [f"the database is damaged, so restore it: {each}" for each in faults if each != "ok"]

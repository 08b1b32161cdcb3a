"""Checks a backup, and restores one into an empty store."""

import shutil
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import Connection, Table, func, select, text, update

from dwellwise.wire.sessions import ENDED
from models.access import KeyRow
from models.sessions import SessionRow
from services.backup.folder import (
    NAME,
    backups_in,
    blob_list,
    blobs_in,
    copy_blob,
    editing,
    gaps_in,
    require_intact,
    time_of,
)
from services.backup.tables import copy_rows, tables_of
from services.core.errors import ConflictError, InvalidError
from services.core.progress import Progress
from services.platform.storage.database import Transaction, upgrade
from services.platform.storage.store import Store
from services.sessions.states import set_state

MOST_NAMED = 10


@dataclass(frozen=True)
class Halted:
    id: str
    name: str | None
    state: str
    slices_done: int


@dataclass(frozen=True)
class Restored:
    file: Path
    taken_at: datetime
    blobs: int
    gaps: list[str]
    """What the store had lost before the backup."""
    halted: list[Halted] = field(default_factory=list)
    suspended_keys: int = 0


def find(path: Path) -> Path:
    """A backup's own file, or the newest in a folder."""
    if path.is_file() and NAME.fullmatch(path.name):
        return path
    if path.is_dir() and (backups := backups_in(path)):
        return backups[-1]
    raise InvalidError(f"there is no complete backup at {path}")


def check(backup: Path, tell: Progress) -> Restored:
    """Read all of it, and write nothing."""
    require_intact(backup)
    blobs = blobs_in(backup.parent)
    with blob_list(backup) as needed:
        passed = needed.map(lambda key: blobs.intact(key) is not None, tell)
        _require_none(backup, (key for key, ok in passed if not ok))
        return Restored(backup, time_of(backup), len(needed), gaps_in(backup))


def restore(
    backup: Path, store: Store, tell: Progress, *, keep_open: bool = False, keep_keys: bool = False
) -> Restored:
    """The rows come last and in one transaction, so a restore that fails can be run again."""
    store.prepare_folder()
    with store.db.read() as db:
        _require_empty(db.connection())
    require_intact(backup)
    with TemporaryDirectory(dir=store.location.data_dir) as scratch, blob_list(backup) as needed:
        with editing(shutil.copyfile(backup, Path(scratch, "rows.sqlite"))) as source:
            upgrade(source, "head")
            store.db.migrate()
            store.seal(is_restoring=True)
            copy = partial(copy_blob, blobs_in(backup.parent).intact, store.blobs)
            sizes = needed.map(copy, lambda share: tell(share / 2))
            _require_none(backup, (key for key, size in sizes if size is None))
            tables = tables_of(source)
            with store.db.write() as db:
                target = db.connection()
                if store.db.is_shared:  # reading the backup may take longer than a server's pause
                    db.execute(text("SET LOCAL idle_in_transaction_session_timeout = 0"))
                _require_empty(target)
                copy_rows(source, target, tables, lambda share: tell(0.5 + share / 2))
                if store.db.is_shared:
                    _advance_sequences(target, tables_of(target))
                halted = _halt_real_sessions(db, time_of(backup), keep_open)
                suspended = 0 if keep_keys else _suspend_keys(db)
        return Restored(backup, time_of(backup), len(needed), gaps_in(backup), halted, suspended)


def _require_empty(connection: Connection) -> None:
    for table in tables_of(connection):
        if connection.scalar(select(1).select_from(table).limit(1)):
            raise ConflictError(
                f"the store already holds {table.name}, and a restore overwrites nothing; "
                "name a new data folder, or an empty database"
            )


def _require_none(backup: Path, bad_keys: Iterable[str]) -> None:
    if named := list(islice(bad_keys, MOST_NAMED)):
        raise InvalidError(
            f"the backup is damaged: under {backup.parent / 'blobs'}, at least these are missing "
            f"or fail their checksum: {', '.join(named)}"
        )


def _advance_sequences(connection: Connection, tables: list[Table]) -> None:
    """Unlike SQLite, PostgreSQL does not count on from the ids that it is given."""
    for table in tables:
        if (id := table.autoincrement_column) is not None:
            sequence = func.pg_get_serial_sequence(table.name, id.name)
            connection.execute(select(func.setval(sequence, func.max(id))))


def _suspend_keys(db: Transaction) -> int:
    """Any of them may have been revoked since."""
    valid = update(KeyRow).filter_by(revoked_at=None).values(is_suspended=True)
    return len(db.scalars(valid.returning(KeyRow.id)).all())


def _halt_real_sessions(db: Transaction, taken_at: datetime, keep_open: bool) -> list[Halted]:
    """A block may have been cut since. To go on would merge two depths into one slice's image.

    An ended session issues no question and allows no cut, whatever an instrument or a hurried
    operator sends. Other kinds cut nothing, so a pause is enough.
    """
    halted = []
    for row in db.scalars(select(SessionRow).where(SessionRow.state.not_in(ENDED))).all():
        if row.is_simulated:
            continue
        why = f"restored from a backup of {taken_at:%Y-%m-%d %H:%M} UTC, which lacks later answers"
        if row.kind != "image":
            set_state(db, row, "paused", why)
        elif keep_open:
            advice = "resume only if nothing was scanned or cut since then, and otherwise cancel"
            earlier = f". It was paused before: {row.reason}" if row.state == "paused" else ""
            set_state(db, row, "paused", f"{why}; {advice}{earlier}")
        else:
            set_state(
                db, row, "failed", f"{why}; the block may have been cut, so start a new session"
            )
        halted.append(Halted(row.id, row.name, row.state, row.slices_done))
    return halted

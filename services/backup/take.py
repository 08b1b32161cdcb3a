"""Takes a backup while servers go on working.

The rows are read at one moment. A blob is stored before a row names it, and never changes, so the
blobs can follow at leisure. Only a deletion can come between, and then the rows are read again.
"""

import os
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path

from alembic.migration import MigrationContext
from filelock import FileLock, Timeout
from sqlalchemy import column, inspect, select, table

from models.base import now
from models.stores import SealRow
from services.backup.folder import (
    NAME,
    BlobList,
    backups_in,
    blob_list,
    blobs_in,
    copy_blob,
    editing,
    is_intact,
    origin_of,
    require_intact,
    seal,
)
from services.backup.tables import BLOB_LIST, ORIGIN, copy_rows, tables_of
from services.core.errors import ConflictError, DamagedError, InvalidError
from services.core.progress import Progress
from services.platform.storage.damage import blob_columns, holdings_of, report_damage
from services.platform.storage.database import upgrade
from services.platform.storage.store import SQLITE_FILE, Store, make_private

ATTEMPTS = 5
SAMPLE = 100  # of the missing blobs' keys
LOCK = "backup.lock"
DRAFTS = "draft-*"


@dataclass
class Taken:
    file: Path
    rows: int
    blobs: int = 0
    new_blobs: int = 0
    new_bytes: int = 0
    lost_blobs: int = 0
    """Neither the store nor the backup has these."""
    damaged: list[str] = field(default_factory=list)
    """What the store has lost, at most `SAMPLE` of it, whether or not the backup has it."""


def back_up(
    store: Store,
    folder: Path,
    tell: Progress,
    *,
    keep: int | None = None,
    skip_lost: bool = False,
    quick: bool = False,
) -> Taken:
    """`keep` deletes all but that many of this store's backups, once the new one is safe.

    Unless it is `quick`, it also reads the store's blobs that an earlier backup holds.
    """
    _require_own(folder)
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(folder / LOCK, blocking=False))
        except Timeout as error:
            raise ConflictError(f"another backup is writing to {folder}") from error
        _drop_drafts(folder)
        stack.callback(_drop_drafts, folder)
        taken = _take(store, folder, tell, skip_lost, quick)
        if keep:
            _prune(folder, taken.file, keep)
        return taken


def _require_own(folder: Path) -> None:
    """Pruning deletes files, so this must be nobody else's folder, least of all a server's."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    names = [path.name for path in folder.iterdir() if path.name[0] != "."]
    is_ours = LOCK in names or any(map(NAME.fullmatch, names))
    if SQLITE_FILE in names or (set(names) - {"lost+found"} and not is_ours):
        raise ConflictError(f"{folder} holds other files; give a backup a folder of its own")
    (folder / LOCK).touch()
    (folder / "blobs").mkdir(mode=0o700, exist_ok=True)
    make_private(folder / "blobs", *backups_in(folder))


def _drop_drafts(folder: Path) -> None:
    for draft in folder.glob(DRAFTS):
        draft.unlink()


def _take(store: Store, folder: Path, tell: Progress, skip_lost: bool, quick: bool) -> Taken:
    target, damaged = blobs_in(folder), list[str]()

    def copy(held: BlobList | tuple[()], key: str) -> int | None:
        """The bytes copied, which is 0 if the backup has it. None if neither has."""
        if (data := store.blobs.intact(key)) is None and len(damaged) < SAMPLE:
            damaged.append(key)
        return 0 if _is_held(folder, held, key) else copy_blob(lambda _: data, target, key)

    earlier = next(filter(is_intact, backups_in(folder)[-1:]), None)
    missing: list[str] = []
    new_blobs = new_bytes = 0
    for attempt in range(ATTEMPTS):
        draft = folder / DRAFTS.replace("*", str(attempt))
        taken_at, rows = _write_rows(store, draft, lambda share: tell(share / 2))
        with ExitStack() as stack:
            needed = stack.enter_context(blob_list(draft))
            lost = [key for key in missing if key in needed]
            if lost and not skip_lost:
                raise DamagedError(
                    f"{next(iter(_reported(store, lost[:1])), 'a blob')} ({lost[0]}), and no "
                    "backup here has it. Check the data folder and the blob store's address, or "
                    "pass --skip-lost to back up the rest"
                )
            held = stack.enter_context(blob_list(earlier)) if earlier else ()
            missing = []
            skip = partial(_is_held, folder, held if quick else ())
            for key, size in needed.map(
                partial(copy, held), lambda share: tell(0.5 + share / 2), skip
            ):
                if size is None and (skip_lost or len(missing) < SAMPLE):
                    missing.append(key)
                new_blobs, new_bytes = new_blobs + bool(size), new_bytes + (size or 0)
            blobs = len(needed) - len(missing)
        if lost or not missing:
            _unlist(draft, missing)
            counts = rows, blobs, new_blobs, new_bytes, len(missing)
            return Taken(seal(draft, taken_at), *counts, _reported(store, damaged))
        earlier = draft
    raise ConflictError(f"data was deleted during each of {ATTEMPTS} attempts; try again")


def _reported(store: Store, keys: list[str]) -> list[str]:
    return [report_damage(store.db, each) for each in holdings_of(store.db, keys)] if keys else []


def _is_held(folder: Path, listed: BlobList | tuple[()], key: str) -> bool:
    """A file that no finished pass lists may be torn, so it must be read."""
    return key in listed and (folder / "blobs" / key).exists()


def _write_rows(store: Store, draft: Path, tell: Progress) -> tuple[datetime, int]:
    draft.touch(0o600)
    with store.db.read() as db, editing(draft) as target:
        taken_at, source = now(), db.connection()
        revision, origin = MigrationContext.configure(source).get_current_revision(), None
        if is_sealable := inspect(source).has_table(SealRow.__tablename__):
            origin = db.scalar(select(SealRow.blob))
        if revision is None or (is_sealable and origin is None):
            raise InvalidError("the database is empty: no server has used it")
        upgrade(target, revision)
        rows = copy_rows(source, target, tables_of(target), tell)
        upgrade(target, "head")  # the store may be an earlier release's
        target.exec_driver_sql(f"CREATE TABLE {BLOB_LIST} (key TEXT PRIMARY KEY) WITHOUT ROWID")
        target.exec_driver_sql(f"CREATE TABLE {ORIGIN} AS SELECT ? AS seal", (origin,))
        add = table(BLOB_LIST, column("key")).insert().prefix_with("OR IGNORE")
        for keys in blob_columns():
            target.execute(add.from_select(["key"], select(keys).where(keys.is_not(None))))
    return taken_at, rows


def _unlist(draft: Path, keys: list[str]) -> None:
    with editing(draft) as db:
        for key in keys:
            db.exec_driver_sql(f"DELETE FROM {BLOB_LIST} WHERE key = ?", (key,))


def _prune(folder: Path, newest: Path, keep: int) -> None:
    """Another store's backups stay, with their blobs: they may be all that is left of it."""
    origin, earlier = origin_of(newest), [each for each in backups_in(folder) if each != newest]
    own = [each for each in reversed(earlier) if origin and origin_of(each) == origin]
    kept = [newest, *(each for each in earlier if each not in own[keep - 1 :])]
    for backup in kept[1:]:
        require_intact(backup)
    for backup in own[keep - 1 :]:
        backup.unlink()
    with ExitStack() as stack:
        lists = [stack.enter_context(blob_list(each)) for each in kept]
        for parent, _, names in os.walk(root := folder / "blobs", topdown=False):
            for path in (Path(parent, name) for name in names):
                if not any(path.relative_to(root).as_posix() in each for each in lists):
                    path.unlink()
            if Path(parent) != root and not any(Path(parent).iterdir()):
                Path(parent).rmdir()

"""Takes a backup while servers go on working.

The rows are read at one moment. A blob is stored before a row names it, and never changes, so the
blobs can follow at leisure. Only a deletion can come between, and then the rows are read again.
"""

import os
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path

from alembic.migration import MigrationContext
from filelock import FileLock, Timeout
from sqlalchemy import column, select, table

from models.base import now
from services.backup.folder import (
    NAME,
    BlobList,
    backups_in,
    blob_list,
    blobs_in,
    copy_blob,
    editing,
    is_intact,
    require_intact,
    seal,
)
from services.backup.tables import BLOB_LIST, blob_columns, copy_rows, tables_of
from services.core.errors import ConflictError, InvalidError
from services.core.progress import Progress
from services.platform.storage.database import upgrade
from services.platform.storage.store import Store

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


def back_up(
    store: Store, folder: Path, tell: Progress, *, keep: int | None = None, skip_lost: bool = False
) -> Taken:
    """`keep` deletes all but that many backups, once the new one is safe."""
    _require_own(folder)
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(folder / LOCK, blocking=False))
        except Timeout as error:
            raise ConflictError(f"another backup is writing to {folder}") from error
        _drop_drafts(folder)
        stack.callback(_drop_drafts, folder)
        taken = _take(store, folder, tell, skip_lost)
        if keep:
            _prune(folder, taken.file, keep)
        return taken


def _require_own(folder: Path) -> None:
    """Pruning deletes files, so this must be nobody else's folder, least of all a server's."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    names = [path.name for path in folder.iterdir() if path.name[0] != "."]
    is_ours = LOCK in names or any(map(NAME.fullmatch, names))
    if "dwellwise.sqlite" in names or (set(names) - {"lost+found"} and not is_ours):
        raise ConflictError(f"{folder} holds other files; give a backup a folder of its own")


def _drop_drafts(folder: Path) -> None:
    for draft in folder.glob(DRAFTS):
        draft.unlink()


def _take(store: Store, folder: Path, tell: Progress, skip_lost: bool) -> Taken:
    copy = partial(copy_blob, store.blobs, blobs_in(folder))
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
                raise ConflictError(
                    f"the store's blob {lost[0]} is missing or damaged. Check the data folder and "
                    "the blob store's address, or pass --skip-lost to back up the rest"
                )
            held = stack.enter_context(blob_list(earlier)) if earlier else ()
            missing = []
            skip = partial(_is_held, folder, held)
            for key, size in needed.map(copy, lambda share: tell(0.5 + share / 2), skip):
                if size is None and (skip_lost or len(missing) < SAMPLE):
                    missing.append(key)
                new_blobs, new_bytes = new_blobs + bool(size), new_bytes + (size or 0)
            blobs = len(needed) - len(missing)
        if lost or not missing:
            _unlist(draft, missing)
            return Taken(seal(draft, taken_at), rows, blobs, new_blobs, new_bytes, len(missing))
        earlier = draft
    raise ConflictError(f"data was deleted during each of {ATTEMPTS} attempts; try again")


def _is_held(folder: Path, listed: BlobList | tuple[()], key: str) -> bool:
    """A file that no finished pass lists may be torn, so `copy_blob` reads it."""
    return key in listed and (folder / "blobs" / key).exists()


def _write_rows(store: Store, draft: Path, tell: Progress) -> tuple[datetime, int]:
    with store.db.read() as db, editing(draft) as target:
        taken_at, source = now(), db.connection()
        if (revision := MigrationContext.configure(source).get_current_revision()) is None:
            raise InvalidError("the database is empty: no server has used it")
        upgrade(target, revision)
        rows = copy_rows(source, target, tables_of(target), tell)
        upgrade(target, "head")  # the store may be an earlier release's
        target.exec_driver_sql(f"CREATE TABLE {BLOB_LIST} (key TEXT PRIMARY KEY) WITHOUT ROWID")
        add = table(BLOB_LIST, column("key")).insert().prefix_with("OR IGNORE")
        for keys in blob_columns():
            target.execute(add.from_select(["key"], select(keys).where(keys.is_not(None))))
    return taken_at, rows


def _unlist(draft: Path, keys: list[str]) -> None:
    with editing(draft) as db:
        for key in keys:
            db.exec_driver_sql(f"DELETE FROM {BLOB_LIST} WHERE key = ?", (key,))


def _prune(folder: Path, newest: Path, keep: int) -> None:
    others = [each for each in reversed(backups_in(folder)) if each != newest]
    kept = [newest, *others[: keep - 1]]
    for backup in kept[1:]:
        require_intact(backup)
    for backup in others[keep - 1 :]:
        backup.unlink()
    with ExitStack() as stack:
        lists = [stack.enter_context(blob_list(each)) for each in kept]
        for parent, _, names in os.walk(root := folder / "blobs", topdown=False):
            for path in (Path(parent, name) for name in names):
                if not any(path.relative_to(root).as_posix() in each for each in lists):
                    path.unlink()
            if not any(Path(parent).iterdir()):
                Path(parent).rmdir()

"""A folder of backups: one SQLite file for each, and the blobs that they share.

A file is named by its time and its checksum, and gets that name last. So one that has a name is
complete, and damage to it shows. Each blob has Zstandard's checksum.
"""

import hashlib
import os
import re
import sqlite3
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import Connection, NullPool, String, column, create_engine, select, table
from sqlalchemy.exc import DBAPIError

from services.backup.tables import BLOB_LIST, ORIGIN
from services.core.errors import InvalidError
from services.core.progress import Progress
from services.platform.storage.blobs import BlobStore, DiskBlobs, sync_folder
from services.platform.storage.damage import holdings

NAME = re.compile(r"(\d{8}T\d{6}\.\d{6}Z)-([0-9a-f]{16})\.sqlite")
TIME = "%Y%m%dT%H%M%S.%fZ"
THREADS = 8  # a blob's copy mostly waits for a sync or for the network
CHUNK = 512


def blobs_in(folder: Path) -> BlobStore:
    return DiskBlobs(folder / "blobs")


def backups_in(folder: Path) -> list[Path]:
    """Oldest first."""
    return sorted(path for path in folder.iterdir() if NAME.fullmatch(path.name))


def seal(draft: Path, taken_at: datetime) -> Path:
    with draft.open("rb+") as file:
        os.fsync(file.fileno())
    sealed = draft.replace(draft.with_name(f"{taken_at:{TIME}}-{_checksum(draft)}.sqlite"))
    sync_folder(sealed.parent)
    return sealed


def time_of(backup: Path) -> datetime:
    return datetime.strptime(backup.name.partition("-")[0], TIME).replace(tzinfo=UTC)


def is_intact(backup: Path) -> bool:
    return backup.stem.endswith(f"-{_checksum(backup)}")


def require_intact(backup: Path) -> None:
    if not is_intact(backup):
        raise InvalidError(f"{backup} is damaged: it does not match the checksum in its name")


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


@contextmanager
def editing(path: Path) -> Iterator[Connection]:
    """For a draft or a working copy. It has no journal, as one that is cut short is never used."""
    engine = create_engine("sqlite://", creator=lambda: sqlite3.connect(path), poolclass=NullPool)
    try:
        with engine.begin() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode=OFF")
            connection.exec_driver_sql("PRAGMA synchronous=OFF")
            yield connection
    except DBAPIError as error:  # its own text would show the rows
        raise OSError(f"cannot copy the rows through {path}: {error.orig}") from error


class BlobList:
    """The keys that one backup needs. They stay on disk, as there may be millions."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db, self._asking = db, threading.Lock()

    def __contains__(self, key: str) -> bool:
        """Any thread may ask."""
        with self._asking:
            return any(self._db.execute(f"SELECT 1 FROM {BLOB_LIST} WHERE key = ?", [key]))

    def __len__(self) -> int:
        return self._db.execute(f"SELECT count(*) FROM {BLOB_LIST}").fetchone()[0]

    def map[Result](
        self,
        work: Callable[[str], Result],
        tell: Progress,
        skip: Callable[[str], bool] = lambda _: False,
    ) -> Iterator[tuple[str, Result]]:
        total, done = len(self), 0
        cursor = self._db.execute(f"SELECT key FROM {BLOB_LIST}")
        with ThreadPoolExecutor(THREADS) as pool:
            while rows := cursor.fetchmany(CHUNK):
                keys = [key for (key,) in rows if not skip(key)]
                yield from zip(keys, pool.map(work, keys), strict=True)
                done += len(rows)
                tell(done / total)


@contextmanager
def blob_list(backup: Path) -> Iterator[BlobList]:
    """Writes nothing, so the folder may be read-only."""
    with closing(_open(backup)) as db:
        yield BlobList(db)


def origin_of(backup: Path) -> str | None:
    """The seal of its store. None if it does not say, as those of release 0.1.0 do not."""
    with closing(_open(backup)) as db, suppress(sqlite3.DatabaseError):
        return db.execute(f"SELECT seal FROM {ORIGIN}").fetchone()[0]
    return None


def gaps_in(backup: Path) -> list[str]:
    """What its rows name, but its store had lost before it was taken."""
    listed = select(column("key", String)).select_from(table(BLOB_LIST))
    engine = create_engine("sqlite://", creator=lambda: _open(backup), poolclass=NullPool)
    with engine.connect() as connection:
        gaps = holdings(connection, lambda keys: keys.is_not(None) & keys.not_in(listed))
        return [each.what for each in gaps]


def _open(backup: Path) -> sqlite3.Connection:
    address = f"{backup.resolve().as_uri()}?immutable=1"
    return sqlite3.connect(address, uri=True, check_same_thread=False)


def copy_blob(read: Callable[[str], bytes | None], target: BlobStore, key: str) -> int | None:
    """The bytes copied, which is 0 if the target has it intact. None if neither has."""
    if key.startswith("/") or ".." in key:
        raise InvalidError(f"{key!r} is no blob's key")
    if target.intact(key) is not None:
        return 0
    if (data := read(key)) is None:
        return None
    target.put_as(key, data)
    return len(data)

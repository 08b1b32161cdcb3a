"""Everything that the service keeps: a database, and blobs beside it."""

import shutil
import stat
from compression.zstd import ZstdError
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import URL, select

from models.base import new_id
from models.stores import SealRow
from services.core.errors import ConflictError, DamagedError, NotFoundError, TooLargeError
from services.platform.storage.ballast import Ballast
from services.platform.storage.blobs import BlobStore, DiskBlobs
from services.platform.storage.damage import holdings_of, report_damage, report_repair
from services.platform.storage.database import Database, Transaction
from services.platform.storage.s3 import Bucket, S3Blobs
from services.platform.storage.trash import Trash

SQLITE_FILE = "dwellwise.sqlite"
REMEDY = "`dwellwise verify` finds all such damage, and can repair it from a backup"


@dataclass(frozen=True)
class Location:
    """Enough for another process to open the same store."""

    data_dir: Path
    database_url: str | None = field(default=None, repr=False)
    bucket: Bucket | None = None


@dataclass(frozen=True)
class Caller:
    owner: str
    group: str


class Store:
    def __init__(self, location: Location, reserve_bytes: int = 0) -> None:
        self.location, self.reserve_bytes = location, reserve_bytes
        self.replica_id, self.ballast = new_id(), Ballast(location.data_dir)
        sqlite = URL.create("sqlite", database=str(location.data_dir / SQLITE_FILE))
        self.db = Database(location.database_url or sqlite, self.ballast.give_way)
        self.blobs: BlobStore = (
            S3Blobs(location.bucket) if location.bucket else DiskBlobs(location.data_dir / "blobs")
        )
        self.trash = Trash(self.db, self.blobs, self.replica_id)

    def prepare_folder(self) -> None:
        """What we keep there is private, even where the folder itself is someone else's."""
        folder = self.location.data_dir
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.ballast.give_way()
        for name in ("scratch",) if self.location.bucket else ("scratch", "blobs"):
            (folder / name).mkdir(mode=0o700, exist_ok=True)
        if not self.db.is_shared and not (folder / SQLITE_FILE).exists():
            (folder / SQLITE_FILE).touch(0o600)  # SQLite gives its other files this one's mode
        make_private(folder / "scratch", folder / "blobs", *folder.glob(f"{SQLITE_FILE}*"))

    def read(self, key: str) -> bytes:
        """A blob that a row names. If it is damaged, the error and an event say whose it is."""
        if (data := self.blobs.intact(key)) is not None:
            return data
        for holding in holdings_of(self.db, [key]):
            raise DamagedError(f"{report_damage(self.db, holding)}; {REMEDY}")
        raise NotFoundError("what was being read has just been deleted")

    def mend(self, key: str, data: bytes) -> None:
        """If the blob is damaged and was these very bytes, store them again."""
        if self.blobs.intact(key) is None:
            for holding in holdings_of(self.db, [key]):
                if self.blobs.mend(key, data):
                    report_repair(self.db, holding)

    def room(self) -> int:
        """The most bytes that an upload may take. Sessions need the disk's reserve."""
        free = min(shutil.disk_usage(self.location.data_dir).free, self.blobs.free_bytes())
        return max(free - self.reserve_bytes, 0)

    def require_room(self, size: int, what: str) -> None:
        if size > (room := self.room()):
            raise TooLargeError(
                f"{what} takes {size / 1e6:.1f} MB, and the server's disk has {room / 1e6:.1f} MB "
                "beyond the reserve that running sessions need; make room there"
            )

    def seal(self, *, is_restoring: bool = False) -> None:
        """Tie a new database to these blobs, so that no replica or worker writes to others."""
        if self._seal() is None:
            with self.db.write() as db:
                self.db.lock(db, "seal")
                if db.get(SealRow, 1) is None:  # or else another replica came first
                    if not is_restoring:
                        self._require_no_blobs()
                    db.add(SealRow(id=1, blob=self.blobs.put("seals", b"dwellwise")))
        self.check()

    def check(self) -> None:
        """Raises unless both parts answer, and belong together."""
        if (key := self._seal()) is None:
            raise ConflictError("no server has used this database yet")
        try:
            self.blobs.get(key)
        except FileNotFoundError:
            raise ConflictError(
                f"this database's pixels are not in {self._place()}, which lacks {key}; every "
                "server and worker needs the same DWELLWISE_S3_* settings, or the same data folder"
            ) from None
        except ZstdError:  # its name is all that counts
            pass

    def _require_no_blobs(self) -> None:
        if any(map(self.blobs.holds_any, ("seals", "sessions", "specimens", "scorers", "series"))):
            raise ConflictError(
                f"the database is new, but {self._place()} belongs to another one. Is "
                f"DWELLWISE_DATABASE_URL missing or wrong, or was {SQLITE_FILE} moved? If that "
                "database is lost, `dwellwise restore` a backup. To start afresh, give the server "
                "another data folder or bucket"
            )

    def _place(self) -> str:
        bucket = self.location.bucket
        return f"bucket {bucket.name}" if bucket else str(self.location.data_dir / "blobs")

    def _seal(self) -> str | None:
        with self.db.read() as db:
            return db.scalar(select(SealRow.blob))


def make_private(*paths: Path) -> None:
    """A group that may write there was let in on purpose, and stays."""
    for path in paths:
        with suppress(FileNotFoundError, PermissionError):
            mode = path.stat().st_mode
            path.chmod(
                mode & ~(stat.S_IRWXO if mode & stat.S_IWGRP else stat.S_IRWXO | stat.S_IRWXG)
            )


def fetch[Row](db: Transaction, table: type[Row], id: str, *, lock: bool = False) -> Row:
    """A row by its id. `lock` keeps other writers off it until the transaction ends."""
    if (row := db.get(table, id, with_for_update=lock or None)) is None:
        raise NotFoundError(f"there is no {table.__name__.removesuffix('Row').lower()} {id!r}")
    return row

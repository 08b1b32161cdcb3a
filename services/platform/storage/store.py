"""Everything that the service keeps: a database, and blobs beside it."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import URL, select
from sqlalchemy.exc import IntegrityError

from models.stores import SealRow
from services.core.errors import ConflictError, NotFoundError
from services.platform.storage.blobs import BlobStore, DiskBlobs
from services.platform.storage.database import Database, Transaction
from services.platform.storage.s3 import Bucket, S3Blobs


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
    def __init__(self, location: Location) -> None:
        self.location = location
        sqlite = URL.create("sqlite", database=str(location.data_dir / "dwellwise.sqlite"))
        self.db = Database(location.database_url or sqlite)
        self.blobs: BlobStore = (
            S3Blobs(location.bucket) if location.bucket else DiskBlobs(location.data_dir / "blobs")
        )

    def seal(self) -> None:
        """Tie a new database to these blobs, so that no replica or worker writes to others."""
        if self._seal() is None:
            key = self.blobs.put("seals", b"dwellwise")
            with suppress(IntegrityError), self.db.write() as db:  # another replica came first
                db.add(SealRow(id=1, blob=key))
        self.check()

    def check(self) -> None:
        """Raises unless both parts answer, and belong together."""
        if (key := self._seal()) is None:
            raise ConflictError("no server has used this database yet")
        try:
            self.blobs.get(key)
        except FileNotFoundError:
            bucket = self.location.bucket
            place = f"bucket {bucket.name}" if bucket else self.location.data_dir / "blobs"
            raise ConflictError(
                f"this database's pixels are not in {place}, which lacks {key}; every server and "
                "worker needs the same DWELLWISE_S3_* settings, or the same data folder"
            ) from None

    def _seal(self) -> str | None:
        with self.db.read() as db:
            return db.scalar(select(SealRow.blob))


def fetch[Row](db: Transaction, table: type[Row], id: str, *, lock: bool = False) -> Row:
    """A row by its id. `lock` keeps other writers off it until the transaction ends."""
    if (row := db.get(table, id, with_for_update=lock or None)) is None:
        raise NotFoundError(f"there is no {table.__name__.removesuffix('Row').lower()} {id!r}")
    return row

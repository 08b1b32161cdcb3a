"""Everything that the service keeps: a database, and blobs beside it."""

from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from sqlalchemy import URL

from services.errors import NotFoundError
from services.storage.blobs import BlobStore, DiskBlobs
from services.storage.database import Database, Transaction

Row = TypeVar("Row")


@dataclass(frozen=True)
class Location:
    """Enough for another process to open the same store."""

    data_dir: Path
    database_url: str | None = None


@dataclass(frozen=True)
class Caller:
    owner: str
    group: str


class Store:
    def __init__(self, location: Location) -> None:
        self.location = location
        sqlite = URL.create("sqlite", database=str(location.data_dir / "dwellwise.sqlite"))
        self.db = Database(location.database_url or sqlite)
        self.blobs: BlobStore = DiskBlobs(location.data_dir / "blobs")


def fetch(db: Transaction, table: type[Row], id: str, *, lock: bool = False) -> Row:
    """A row by its id. `lock` keeps other writers off it until the transaction ends."""
    if (row := db.get(table, id, with_for_update=lock or None)) is None:
        raise NotFoundError(f"there is no {table.__name__.removesuffix('Row').lower()} {id!r}")
    return row

"""Transactions on SQLite or PostgreSQL."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from alembic import command
from alembic.util import CommandError
from sqlalchemy import URL, Connection, make_url
from sqlalchemy.exc import ArgumentError
from sqlalchemy.orm import Session

import migrations
from services.core.errors import ConflictError, InvalidError
from services.platform.storage import postgres, sqlite

Transaction = Session  # here a "session" is an acquisition

BACKENDS = {"sqlite": sqlite, "postgresql": postgres, "postgres": postgres}


def upgrade(connection: Connection, revision: str) -> None:
    try:
        command.upgrade(migrations.config(connection), revision)
    except CommandError as error:
        raise ConflictError(f"a newer release wrote this database ({error})") from error


class Database:
    def __init__(self, url: str | URL, before_write: Callable[[], None] = lambda: None) -> None:
        self._before_write = before_write
        try:
            address = make_url(url)
            self._backend = BACKENDS[address.get_backend_name()]
        except ArgumentError, KeyError, ValueError:  # their messages may hold the password
            raise InvalidError(
                "the database's URL must look like postgresql://USER:PASSWORD@HOST:PORT/NAME"
            ) from None
        self.is_shared = self._backend is postgres
        """Whether other servers may be using it."""
        self.reading, self.writing = self._backend.engines(address)
        # SQLite's own wait for the write lock sleeps in steps of up to 100 ms.
        self._writer: AbstractContextManager[object] = (
            nullcontext() if self.is_shared else threading.Lock()
        )

    def migrate(self, revision: str = "head") -> None:
        with self._backend.migrating(self.writing) as connection:
            upgrade(connection, revision)

    def read(self) -> Transaction:
        """Sees one moment of the database. Rows stay readable after the `with` block."""
        return Session(self.reading, expire_on_commit=False)

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        """Commits durably at the end of the block, or not at all. Do no slow work in it."""
        self._before_write()
        with self._writer, Session(self.writing, expire_on_commit=False) as db, db.begin():
            yield db

    def shrink(self) -> bool:
        """Leaves no deleted row in SQLite's files, and says if it could."""
        return self.is_shared or sqlite.shrink(self.writing, self._writer)

    def lock(self, db: Transaction, name: str) -> None:
        """Other writers that lock this name wait for the transaction's end, as all do on SQLite."""
        if self.is_shared:
            postgres.lock(db.connection(), name)

    def close(self) -> None:
        self.reading.dispose()
        self.writing.dispose()

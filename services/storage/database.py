"""Transactions on SQLite or PostgreSQL."""

import errno
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from alembic import command
from sqlalchemy import URL, Connection, create_engine, event, text
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.orm import Session

import migrations

Transaction = Session  # here a "session" is an acquisition

MIGRATION_LOCK = 0x6477656C  # any number that other users of the database are unlikely to take


class Database:
    def __init__(self, url: str | URL) -> None:
        self._engine = create_engine(url, pool_size=10, max_overflow=60)
        self._writer: AbstractContextManager[object] = nullcontext()
        if self._engine.dialect.name == "sqlite":
            # SQLite's own wait for the write lock sleeps in steps of up to 100 ms.
            self._writer = threading.Lock()
            event.listen(self._engine, "connect", _configure_sqlite)
            event.listen(self._engine, "begin", _begin_sqlite)
            event.listen(self._engine, "handle_error", _name_a_full_disk)
        self._writing_engine = self._engine.execution_options(writes=True)

    def migrate(self) -> None:
        with self._writing_engine.begin() as connection:
            if connection.dialect.name == "postgresql":
                connection.execute(text(f"SELECT pg_advisory_xact_lock({MIGRATION_LOCK})"))
            command.upgrade(migrations.config(connection), "head")

    def read(self) -> Transaction:
        """Rows stay readable after the `with` block."""
        return Session(self._engine, expire_on_commit=False)

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        """Commits durably at the end of the block, or not at all."""
        with self._writer, Session(self._writing_engine, expire_on_commit=False) as db, db.begin():
            yield db

    def close(self) -> None:
        self._engine.dispose()


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # `_begin_sqlite` begins transactions, not the driver
    for pragma in ("busy_timeout=60000", "journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")


def _begin_sqlite(connection: Connection) -> None:
    writes = connection.get_execution_options().get("writes")
    connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")


def _name_a_full_disk(context: ExceptionContext) -> None:
    if getattr(context.original_exception, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
        raise OSError(errno.ENOSPC, "the database's disk is full")

"""What is particular to SQLite."""

import errno
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager

from sqlalchemy import URL, Connection, Engine, create_engine, event
from sqlalchemy.engine import ExceptionContext

PRAGMAS = (
    *("busy_timeout=60000", "journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"),
    "secure_delete=ON",  # posteriors and policies' states hold pixels too
)
INCREMENTAL = 2  # of `auto_vacuum`
PAGES_AT_ONCE = 256  # so that no writer waits long, and a full disk has room for them


def engines(url: URL) -> tuple[Engine, Engine]:
    """One to read with, and one to write with."""
    engine = create_engine(url, pool_size=10, max_overflow=60, hide_parameters=True)
    event.listen(engine, "connect", _configure)
    event.listen(engine, "begin", _begin)
    event.listen(engine, "handle_error", _name_a_full_disk)
    return engine, engine.execution_options(writes=True)


@contextmanager
def migrating(engine: Engine) -> Iterator[Connection]:
    with engine.connect() as connection:
        # Alembic alters a table by copying and dropping it, and the drop would cascade.
        connection.connection.cursor().execute("PRAGMA foreign_keys=OFF")
        try:
            with connection.begin():
                yield connection
        finally:
            connection.invalidate()


def shrink(engine: Engine, writer: AbstractContextManager[object]) -> bool:
    """Gives free pages back to the disk, and empties the log. False if it must be tried again."""
    with closing(sqlite3.connect(str(engine.url.database), timeout=0.05, autocommit=True)) as db:

        def ask(pragma: str) -> int:
            return db.execute(f"PRAGMA {pragma}").fetchall()[0][0]

        try:
            if ask("auto_vacuum") != INCREMENTAL:  # once in a database's life
                with writer:
                    db.executescript(f"PRAGMA auto_vacuum={INCREMENTAL}; VACUUM")
            while ask("freelist_count"):
                with writer:
                    db.executescript(f"PRAGMA incremental_vacuum({PAGES_AT_ONCE})")
            with writer:
                return not ask("wal_checkpoint(TRUNCATE)")
        except sqlite3.OperationalError:  # another process is writing, or the disk is full
            return False


def _configure(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # `_begin` begins transactions, not the driver
    for pragma in PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")


def _begin(connection: Connection) -> None:
    writes = connection.get_execution_options().get("writes")
    connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")


def _name_a_full_disk(context: ExceptionContext) -> None:
    if getattr(context.original_exception, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
        raise OSError(errno.ENOSPC, "the database's disk is full")

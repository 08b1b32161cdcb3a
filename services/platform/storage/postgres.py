"""What is particular to PostgreSQL."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import URL, Connection, Engine, create_engine, event, func, select
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.engine.interfaces import DBAPIConnection
from sqlalchemy.exc import OperationalError

from services.core.errors import InvalidError, UnavailableError

DISK_FULL = "53100"  # SQLSTATE
POOL = 12  # connections for reading, and as many for writing: three replicas fit the default 100

# A host that vanishes closes no socket. The URL's own parameters win over these.
PATIENCE = {
    "connect_timeout": "5",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "tcp_user_timeout": "10000",
}
WRITING = (
    "SET synchronous_commit = on",
    "SET idle_in_transaction_session_timeout = '8s'",  # frees the rows of a stalled replica
)


def engines(url: URL) -> tuple[Engine, Engine]:
    """A read sees one snapshot, as on SQLite. A write sees the latest of the rows that it locks."""
    url = url.set(drivername="postgresql+psycopg", query=PATIENCE | dict(url.query))
    writing = _engine(url, "READ COMMITTED")
    event.listen(writing, "connect", _prepare_to_write)
    return _engine(url, "REPEATABLE READ"), writing


def _prepare_to_write(connection: DBAPIConnection, _: object) -> None:
    """As statements, because PgBouncer refuses a connection that brings `options`."""
    connection.cursor().execute("; ".join(WRITING))
    connection.commit()


@contextmanager
def migrating(engine: Engine) -> Iterator[Connection]:
    """Servers that start at once take turns."""
    with engine.begin() as connection:
        lock(connection, "migrations")
        yield connection


def lock(connection: Connection, name: str) -> None:
    connection.execute(select(func.pg_advisory_xact_lock(func.hashtext(f"dwellwise {name}"))))


def _engine(url: URL, isolation_level: str) -> Engine:
    try:
        engine = create_engine(
            url,
            isolation_level=isolation_level,
            pool_size=POOL,
            max_overflow=0,
            pool_pre_ping=True,
            hide_parameters=True,
        )
    except ImportError as error:
        raise InvalidError("PostgreSQL needs its extra: pip install '.[postgres]'") from error
    event.listen(engine, "handle_error", _name_an_outage)
    return engine


def _name_an_outage(context: ExceptionContext) -> None:
    """psycopg's operational errors pass: a lost connection, a shutdown, a deadlock."""
    cause = context.original_exception
    if getattr(cause, "sqlstate", None) == DISK_FULL:
        raise OSError(errno.ENOSPC, "the database's disk is full")
    passes = context.is_disconnect or isinstance(context.sqlalchemy_exception, OperationalError)
    if passes and not context.is_pre_ping:
        raise UnavailableError(f"the database is not available: {str(cause).splitlines()[0]}")

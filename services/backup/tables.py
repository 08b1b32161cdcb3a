"""Copies every table's rows between two databases of one schema, SQLite or PostgreSQL."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import (
    JSON,
    Column,
    ColumnElement,
    Connection,
    DateTime,
    LargeBinary,
    MetaData,
    Table,
    Text,
    cast,
    column,
    func,
    select,
)

from services.core.progress import Progress

BLOB_LIST = "backup_blobs"
ORIGIN = "backup_origin"  # holds the seal of the store that was backed up
# Each store makes these for itself.
NOT_DATA = ("alembic_version", BLOB_LIST, ORIGIN, "leases", "passes", "replicas", "seals", "trash")
BATCH_ROWS = 2000
BATCH_BYTES = 2**24


def tables_of(connection: Connection) -> list[Table]:
    """Parents first. They are read from the database, whose schema may be an older release's."""
    metadata = MetaData()
    metadata.reflect(connection)
    return [each for each in metadata.sorted_tables if each.name not in NOT_DATA]


def copy_rows(source: Connection, target: Connection, tables: list[Table], tell: Progress) -> int:
    total = sum(source.scalar(select(func.count()).select_from(each)) or 0 for each in tables)
    done = 0
    for each in tables:
        query = select(*(_as_stored(c).label(c.name) for c in each.columns)).select_from(each)
        batches = query.execution_options(yield_per=_batch_rows(source, each))
        for rows in source.execute(batches).partitions():
            _insert(target, each, rows)
            done += len(rows)
            tell(done / total)
    return done


def _as_stored(of: Column[Any]) -> ColumnElement[Any]:
    """JSON travels as text, which keeps its `null` apart from SQL's."""
    if isinstance(of.type, JSON):
        return cast(column(of.name), Text)
    return column(of.name, of.type.as_generic())


def _insert(target: Connection, into: Table, rows: Sequence[Sequence[Any]]) -> None:
    """Straight to the driver, as SQLAlchemy's own binding takes most of the time."""
    dialect = target.dialect
    as_time = DateTime().dialect_impl(dialect).bind_processor(dialect)
    columns = [
        map(as_time, values) if as_time and isinstance(of.type, DateTime) else values
        for of, values in zip(into.columns, zip(*rows, strict=True), strict=True)
    ]
    quote, mark = dialect.identifier_preparer.quote, "?" if dialect.paramstyle == "qmark" else "%s"
    names, marks = ", ".join(map(quote, into.columns.keys())), ", ".join([mark] * len(columns))
    statement = f"INSERT INTO {quote(into.name)} ({names}) VALUES ({marks})"
    target.exec_driver_sql(statement, list(zip(*columns, strict=True)))


def _batch_rows(source: Connection, of: Table) -> int:
    """A row may hold megabytes."""
    wide = [c for c in of.columns if isinstance(c.type.as_generic(), LargeBinary | JSON)]
    longest = select(*(func.max(func.length(_as_stored(c))) for c in wide)).select_from(of)
    widest = sum(filter(None, source.execute(longest).one())) if wide else 0
    return max(1, min(BATCH_ROWS, BATCH_BYTES // (widest + 1)))

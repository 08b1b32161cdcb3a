"""What each blob is to a user, and the events that tell of its damage."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from string import Formatter
from typing import Any, NamedTuple

from sqlalchemy import Column, ColumnElement, Connection, inspect, select

from models.base import Base, BlobKey
from models.sessions import EventRow, SessionRow
from services.platform.storage.database import Database


class Holding(NamedTuple):
    key: str
    what: str
    session_id: str | None
    slice: int | None


def blob_columns() -> list[Column[Any]]:
    tables = Base.metadata.sorted_tables
    return [c for each in tables for c in each.columns if isinstance(c.type, BlobKey)]


def holdings(
    connection: Connection,
    where: Callable[[Column[Any]], ColumnElement[bool]] = lambda keys: keys.is_not(None),
) -> Iterator[Holding]:
    """The blobs that the rows name. An earlier release's database may lack some tables."""
    tables = inspect(connection).get_table_names()
    for keys in (each for each in blob_columns() if each.table.name in tables):
        words = keys.info["holds"]
        named = [keys.table.c[name] for _, name, _, _ in Formatter().parse(words) if name]
        query = select(keys.label("key"), *named).where(where(keys))
        for row in connection.execute(query.execution_options(yield_per=1000)).mappings():
            yield Holding(
                row["key"], words.format_map(row), row.get("session_id"), row.get("slice")
            )


def holdings_of(db: Database, keys: list[str]) -> list[Holding]:
    """Those that have been deleted since are left out."""
    with db.read() as rows:
        return list(holdings(rows.connection(), lambda column: column.in_(keys)))


def report_damage(db: Database, holding: Holding) -> str:
    """Tells the session's log and the webhook, once. Returns the message."""
    message = f"{holding.what} is missing or damaged"
    _note(db, holding, "damaged", message)
    return message


def report_repair(db: Database, holding: Holding) -> str:
    _note(db, holding, "repaired", message := f"{holding.what} has been repaired")
    return message


def _note(db: Database, holding: Holding, kind: str, message: str) -> None:
    if holding.session_id is None:
        return
    here = {"session_id": holding.session_id, "slice": holding.slice}
    its = select(EventRow.kind).filter_by(**here).where(EventRow.message.startswith(holding.what))
    with suppress(OSError), db.write() as rows:  # the reader must hear of it even so
        exists = rows.scalar(select(SessionRow.id).filter_by(id=holding.session_id))
        if exists and rows.scalar(its.order_by(EventRow.id.desc()).limit(1)) != kind:
            rows.add(EventRow(**here, kind=kind, message=message, notify=kind == "damaged"))

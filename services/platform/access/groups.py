"""Keeps groups apart. While a request is confined to one, no query finds another's rows.

This is SQLAlchemy's recipe for global criteria, on every `Owned` table. So a list, a total, a name
in a body and an error message need no check of their own. The server's own threads see everything.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import Literal, NamedTuple

from sqlalchemy import event, null, select
from sqlalchemy.orm import LoaderCriteriaOption, ORMExecuteState, with_loader_criteria

from models.base import Owned
from models.jobs import JobRow
from models.mri import SeriesRow
from models.scorers import ScorerRow
from models.sessions import SessionRow
from models.specimens import SpecimenRow
from services.platform.storage.database import Transaction
from services.platform.storage.store import Store

type Noun = Literal["session", "specimen", "scorer", "job", "series"]

TABLES: dict[Noun, type[Owned]] = {
    "session": SessionRow,
    "specimen": SpecimenRow,
    "scorer": ScorerRow,
    "job": JobRow,
    "series": SeriesRow,
}

_group: ContextVar[str | None] = ContextVar("group", default=None)


class Belonging(NamedTuple):
    """Neither ever changes."""

    group: str
    instrument: str | None


def belonging(store: Store, noun: Noun, id: str) -> Belonging | None:
    table = TABLES[noun]
    query = select(table.group, SessionRow.instrument if table is SessionRow else null())
    with store.db.read() as db:
        found = db.execute(query.filter_by(id=id)).first()
    return Belonging(*found) if found else None


@contextmanager
def confined_to(group: str | None) -> Iterator[None]:
    """`None` opens every group."""
    token = _group.set(group)
    try:
        yield
    finally:
        _group.reset(token)


def confinement() -> str | None:
    return _group.get()


@lru_cache(maxsize=1024)
def _criteria(group: str) -> list[LoaderCriteriaOption]:
    return [with_loader_criteria(table, table.group == group) for table in Owned.__subclasses__()]


@event.listens_for(Transaction, "do_orm_execute")
def _confine(query: ORMExecuteState) -> None:
    if (group := _group.get()) is not None and not query.is_insert:
        query.statement = query.statement.options(*_criteria(group))

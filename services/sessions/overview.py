"""The list of sessions: filtered, sorted and paged, with the hours that they saved."""

from sqlalchemy import ColumnElement, func, or_, select

from dwellwise.wire.sessions import State
from dwellwise.wire.workflow import Overview, SortKey
from models.sessions import SessionRow
from services.platform.storage.store import Store
from services.sessions.lifecycle import NEWEST_FIRST, Sessions


def overview(
    store: Store,
    sessions: Sessions,
    text: str,
    state: State | None,
    sort: SortKey,
    descending: bool,
    limit: int,
    offset: int,
) -> Overview:
    wanted = [_holds(word) for word in text.split()]
    if state:
        wanted.append(SessionRow.state == state)
    key = func.lower(SessionRow.name) if sort == "name" else getattr(SessionRow, sort)
    first = key.desc() if descending else key.asc()
    order = (first.nulls_last() if sort == "name" else first), *NEWEST_FIRST
    saved = func.sum(SessionRow.saved_s)
    sums = select(func.count(), saved, saved.filter(SessionRow.is_simulated))
    with store.db.read() as db:
        total, saved_s, simulated_s = db.execute(sums.where(*wanted)).one()
        return Overview(
            sessions=sessions.page_of(db, wanted, order, limit, offset),
            total=total,
            hours_saved=(saved_s or 0) / 3600,
            simulated_hours_saved=(simulated_s or 0) / 3600,
        )


def _holds(word: str) -> ColumnElement[bool]:
    found = [SessionRow.searched.contains(word.casefold(), autoescape=True)]
    if len(word) >= 6:  # a shorter word would start some session's id by chance
        found.append(SessionRow.id.startswith(word, autoescape=True))
    return or_(*found)

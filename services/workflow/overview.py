"""The list of image sessions: filtered, sorted and paged, with the hours that they saved."""

from sqlalchemy import ColumnElement, case, func, or_, select

from dwellwise.wire.sessions import State
from dwellwise.wire.workflow import Overview, SortKey
from models.sessions import SessionRow
from services.sessions import describe
from services.storage.store import Store

SEARCHED = (
    SessionRow.name,
    SessionRow.instrument,
    SessionRow.settings["policy"].as_string(),
    SessionRow.settings["scorer"].as_string(),
)
IS_SIMULATED = SessionRow.settings[("instrument", "driver")].as_string() == "simulated"


def overview(
    store: Store,
    text: str,
    state: State | None,
    sort: SortKey,
    descending: bool,
    limit: int,
    offset: int,
) -> Overview:
    wanted = [SessionRow.kind == "image", *map(_holds, text.split())]
    if state:
        wanted.append(SessionRow.state == state)
    key = func.lower(SessionRow.name) if sort == "name" else getattr(SessionRow, sort)
    order = (key.desc() if descending else key.asc()).nulls_last(), SessionRow.created_at.desc()
    page = select(SessionRow).where(*wanted).order_by(*order, SessionRow.id)
    saved = SessionRow.saved_s
    sums = select(func.count(), func.sum(saved), func.sum(case((IS_SIMULATED, saved), else_=0)))
    with store.db.read() as db:
        total, saved_s, simulated_s = db.execute(sums.where(*wanted)).one()
        return Overview(
            sessions=[describe(row) for row in db.scalars(page.limit(limit).offset(offset))],
            total=total,
            hours_saved=(saved_s or 0) / 3600,
            simulated_hours_saved=(simulated_s or 0) / 3600,
        )


def _holds(word: str) -> ColumnElement[bool]:
    found = [column.icontains(word, autoescape=True) for column in SEARCHED]
    if len(word) >= 6:  # a shorter word would start some session's id by chance
        found.append(SessionRow.id.startswith(word, autoescape=True))
    return or_(*found)

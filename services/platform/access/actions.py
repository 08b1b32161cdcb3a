"""Who started, changed or deleted what. Entries are only ever added."""

from sqlalchemy import select

from dwellwise.wire.access import Action, Holder
from models.access import ActionRow
from services.platform.access.groups import confinement
from services.platform.storage.store import Store


def add_action(store: Store, holder: Holder, **fields: str | None) -> None:
    with store.db.write() as db:
        db.add(ActionRow(who=holder.name, key_id=holder.id, **fields))


def actions(
    store: Store, who: str | None, subject: str | None, before: int | None, limit: int
) -> list[Action]:
    wanted = {"group": confinement(), "who": who, "subject": subject}
    query = select(ActionRow).filter_by(**{name: each for name, each in wanted.items() if each})
    query = query if before is None else query.where(ActionRow.id < before)
    with store.db.read() as db:
        rows = db.scalars(query.order_by(ActionRow.id.desc()).limit(limit))
        return [Action.model_validate(row) for row in rows]

"""The scorer and the regions in force on each slice: a session's own, until an operator's change.

A change is committed while the slice before it is still open, and names its slice. So which
policy steps on a slice follows from the record alone, and is the same after a crash.
"""

from dataclasses import dataclass, replace

from sqlalchemy import select

from dwellwise.wire.sessions import SessionSettings
from models.sessions import ChangeRow, SessionRow
from services.core.stored import as_stored
from services.imaging.costs import planned
from services.imaging.setup import Setup
from services.imaging.situations import Due
from services.numerics.policies.base import Step
from services.numerics.policies.fallback import top_up
from services.numerics.policies.watched import face_only
from services.platform.storage.database import Transaction
from services.platform.storage.store import Store


@dataclass(frozen=True)
class Plan:
    settings: SessionSettings
    scorer_id: str | None


def plan_at(db: Transaction, session: SessionRow, slice: int) -> Plan:
    query = select(ChangeRow).filter_by(session_id=session.id).where(ChangeRow.slice <= slice)
    values, scorer_id = session.settings, session.scorer_id
    if change := db.scalar(query.order_by(ChangeRow.number.desc()).limit(1)):
        values = values | {"scorer": change.scorer, "always": change.always}
        scorer_id = change.scorer_id
    values = values | {"instrument": values["instrument"] | _learnt(session)}
    return Plan(as_stored(SessionSettings, values), scorer_id)


def _learnt(session: SessionRow) -> dict[str, float]:
    """Of the instrument. The other policies' strips and segments must keep their size."""
    costs = planned(session.tally) if session.settings["policy"] == "targeted" else {}
    return costs | ({"drift_px": session.drift_px} if session.drift_px else {})


class Policies:
    """Steps each slice of one session with the policy of its plan."""

    def __init__(self, store: Store, setup: Setup, first: Plan) -> None:
        self._store, self._setup, self._plan = store, setup, first
        self._policy = setup.policy(first.settings, first.scorer_id)
        self.version, self.sectors = self._policy.version, self._policy.sectors
        self._slice, self._scorer_is_new = -1, False

    def step(self, due: Due) -> Step:
        situation = due.situation
        if due.ordered is not None:
            return top_up(self._plan.settings, situation, due.ordered)
        instrument = self._plan.settings.instrument
        is_known = all(getattr(instrument, k) == v for k, v in _learnt(due.session).items())
        if not is_known or (due.session.changes and situation.slice != self._slice):
            self._take_up(due.session, situation.slice)
        # What the old scorer believed, and how well it did, say nothing of the new one.
        return self._policy.step(
            replace(situation, carried=face_only(situation.carried))
            if self._scorer_is_new
            else situation
        )

    def _take_up(self, session: SessionRow, slice: int) -> None:
        with self._store.db.read() as db:
            before, plan = (plan_at(db, session, each) for each in (slice - 1, slice))
        if plan != self._plan:
            self._policy = self._setup.policy(plan.settings, plan.scorer_id)
        self._plan, self._slice = plan, slice
        self._scorer_is_new = plan.scorer_id != before.scorer_id

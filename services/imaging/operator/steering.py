"""Changes a running session's scorer and `always` regions, from its next slice on."""

from dwellwise.wire.sessions import SCORED_POLICIES, Change
from dwellwise.wire.workflow import ChangeRequest
from models.sessions import ChangeRow, EventRow, SessionRow
from services.core.errors import ConflictError, InvalidError
from services.imaging.kind import IMAGE
from services.imaging.plans import Plan, plan_at
from services.imaging.setup import Setup
from services.platform.storage.store import Store
from services.sessions.lifecycle import Sessions
from services.sessions.states import require_unended


class Steering:
    def __init__(self, store: Store, sessions: Sessions, setup: Setup) -> None:
        self._store, self._sessions, self._setup = store, sessions, setup

    def change(self, id: str, request: ChangeRequest) -> Change:
        with self._store.db.read() as db:
            session = IMAGE.fetch(db, id)
            latest = plan_at(db, session, _next_slice(session))
        tried = self._tried(latest, request)
        with self._sessions.changing(id) as (db, session):
            slice = _next_slice(session)
            latest = plan_at(db, session, slice)  # again, since another change may have come
            with_scorer = latest if request.scorer is None else tried
            regions = (latest if request.always is None else tried).settings.always
            session.changes += 1
            row = ChangeRow(
                session_id=id,
                number=session.changes,
                slice=slice,
                scorer=with_scorer.settings.scorer,
                scorer_id=with_scorer.scorer_id,
                always=[region.model_dump() for region in regions],
            )
            message = f"from slice {slice} on, {_in_words(request, row)}"
            db.add_all([row, EventRow(session_id=id, kind="changed", slice=slice, message=message)])
        return Change.model_validate(row)

    def _tried(self, latest: Plan, request: ChangeRequest) -> Plan:
        """Builds the policy now, so that a refusal reaches the operator and not the loop."""
        policy = latest.settings.policy
        if request.always is not None and policy != "targeted":
            raise InvalidError("always is a setting of the targeted policy only")
        if policy not in SCORED_POLICIES:
            raise InvalidError(f"the {policy} policy uses no scorer")
        given = {name: value for name, value in request if value is not None}
        settings = latest.settings.model_copy(update=given)
        self._setup.check_regions(settings)
        scorer_id = self._setup.scorer_id(settings) if request.scorer else latest.scorer_id
        self._setup.policy(settings, scorer_id)
        return Plan(settings, scorer_id)


def _next_slice(session: SessionRow) -> int:
    require_unended(session)
    if session.slices_done + 1 >= session.slices:
        raise ConflictError("the session is on its last slice; extend it before changing it")
    return session.slices_done + 1


def _in_words(request: ChangeRequest, row: ChangeRow) -> str:
    parts = []
    if request.scorer is not None:
        parts.append(f"the scorer is {row.scorer} ({row.scorer_id or 'built in'})")
    if request.always is not None:
        parts.append(f"the number of regions that always get the full dose is {len(row.always)}")
    return " and ".join(parts)

"""Localisation sessions in the database. An answer, its posterior and the next question commit
together, so a restarted server has nothing to catch up on."""

from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy import bindparam, delete, select

from dwellwise.wire.localisations import LocalisationInfo, LocalisationRequest, ScalarQuestion
from dwellwise.wire.sessions import ENDED
from models.base import now
from models.localisations import ScalarQuestionRow
from models.sessions import PosteriorRow, SessionRow
from services.arrays import pack, unpack
from services.errors import ConflictError, NotFoundError
from services.localisation.search import Search
from services.localisation.sensors import fitted
from services.policies.interval.greedy import Choice
from services.posteriors.intervals import IntervalPosterior
from services.sessions import Sessions, add_to_tally, set_state
from services.storage.database import Transaction
from services.storage.store import Caller, Store, fetch

KIND = "scalar"
KEPT_CELLS = 2**22  # of past posteriors: 4,096 of them at 32 positions, and 4 at 1,024

# One statement, built once, as it runs for every answer.
_CURRENT = (
    select(SessionRow, ScalarQuestionRow, PosteriorRow.id, PosteriorRow.arrays)
    .join(PosteriorRow, PosteriorRow.session_id == SessionRow.id)
    .outerjoin(
        ScalarQuestionRow,
        (ScalarQuestionRow.session_id == SessionRow.id)
        & (ScalarQuestionRow.id == SessionRow.version + 1),
    )
    .where(SessionRow.id == bindparam("id"), SessionRow.kind == KIND)
    .where(PosteriorRow.slice == 0, PosteriorRow.tile == 0)  # lets the index give the order
    .order_by(PosteriorRow.id.desc())
    .limit(1)
)


@dataclass(frozen=True)
class _Current:
    session: SessionRow
    """Its `version` counts the answers."""
    question: ScalarQuestionRow | None
    search: Search
    posterior: IntervalPosterior
    posterior_id: int

    def info(self) -> LocalisationInfo:
        session = self.session
        asked = self.question if session.state == "running" else None
        return LocalisationInfo.model_validate(
            vars(session)
            | {
                "answered": session.version,
                "cost": session.tally.get("cost", 0),
                "question": asked and _describe(asked, self.search),
                "estimate": self.search.estimate(self.posterior, self.posterior_id),
            }
        )


class Localisations:
    def __init__(self, store: Store, sessions: Sessions) -> None:
        self._store, self._sessions = store, sessions

    def create(
        self, caller: Caller, request: LocalisationRequest, idempotency_key: str | None
    ) -> LocalisationInfo:
        def build(row: SessionRow) -> Callable[[Transaction], None]:
            settings = request.model_copy(update={"types": fitted(request)})
            search = Search(settings)
            prior = search.prior()
            choice, packed = search.next(prior, 0, 0), pack(prior.to_arrays())
            # The prior's weights can take megabytes, and are kept as the posterior of round 0.
            row.settings = settings.model_dump(exclude={"prior": {"weights"}})
            row.kind, row.name = KIND, request.name

            def add_rest(db: Transaction) -> None:
                db.add(PosteriorRow(session_id=row.id, round=0, arrays=packed))
                _propose(db, row, search, choice)

            return add_rest

        return self.info(self._sessions.create(caller, request, idempotency_key, build))

    def info(self, id: str) -> LocalisationInfo:
        return self._current(id).info()

    def settings(self, id: str) -> LocalisationRequest:
        with self._store.db.read() as db:
            return LocalisationRequest.model_validate(_fetch_scalar(db, id).settings)

    def history(self, id: str, after: int, limit: int) -> list[ScalarQuestion]:
        query = select(ScalarQuestionRow).filter_by(session_id=id)
        query = query.where(ScalarQuestionRow.id > after).order_by(ScalarQuestionRow.id)
        search = Search(self.settings(id))
        with self._store.db.read() as db:
            return [_describe(row, search) for row in db.scalars(query.limit(limit))]

    def answer(self, id: str, question_id: int, y: float) -> LocalisationInfo:
        """Returns once the answer is on disk. An issued question takes one in any state."""
        current = self._current(id)
        asked, search = current.question, current.search
        if asked and asked.id == question_id:
            channel = search.types[asked.k - 1].channel
            posterior = current.posterior.updated(asked.a, asked.b, channel, y)
            if after := self._commit(current, asked, y, posterior):
                return after.info()
        with self._store.db.read() as db:
            earlier = db.get(ScalarQuestionRow, (id, question_id))
        if earlier is None or earlier.y is None:
            raise NotFoundError(f"localisation {id} has no question {question_id}")
        if earlier.y != y:
            raise ConflictError(f"question {question_id} was already answered with {earlier.y!r}")
        return self.info(id)

    def _commit(
        self, before: _Current, asked: ScalarQuestionRow, y: float, posterior: IntervalPosterior
    ) -> _Current | None:
        """None if another answer came first. The mathematics stays outside the write lock."""
        id, search = asked.session_id, before.search
        choice = search.next(posterior, asked.id, before.session.tally.get("cost", 0) + asked.cost)
        kept = PosteriorRow(session_id=id, round=asked.id, arrays=pack(posterior.to_arrays()))
        with self._store.db.write() as db:
            session = fetch(db, SessionRow, id, lock=True)
            if session.version != before.session.version:
                return None
            if (surplus := asked.id - KEPT_CELLS // posterior.mass.size) > 0:
                is_old = PosteriorRow.round.between(1, surplus)
                db.execute(delete(PosteriorRow).filter_by(session_id=id).where(is_old))
            db.add_all([asked, kept])
            asked.y, asked.answered_at, session.version = y, now(), asked.id
            add_to_tally(session, {"cost": asked.cost})
            question = None if session.state in ENDED else _propose(db, session, search, choice)
        return _Current(session, question, search, posterior, kept.id)

    def _current(self, id: str) -> _Current:
        with self._store.db.read() as db:
            if (found := db.execute(_CURRENT, {"id": id}).first()) is None:
                _fetch_scalar(db, id)
                raise NotFoundError(f"localisation {id} has no posterior")
        session, question, posterior_id, packed = found
        search = Search(LocalisationRequest.model_validate(session.settings))
        return _Current(session, question, search, search.load(unpack(packed)), posterior_id)


def _propose(
    db: Transaction, session: SessionRow, search: Search, choice: Choice | str
) -> ScalarQuestionRow | None:
    if isinstance(choice, str):
        set_state(db, session, "finished", choice)
        return None
    session.questions_issued += 1
    row = ScalarQuestionRow(
        session_id=session.id,
        id=session.questions_issued,
        **choice.span._asdict(),
        k=choice.k,
        cost=search.types[choice.k - 1].cost,
        gain=choice.gain,
    )
    db.add(row)
    return row


def _fetch_scalar(db: Transaction, id: str) -> SessionRow:
    if (row := fetch(db, SessionRow, id)).kind != KIND:
        raise ConflictError(f"session {id} is of kind {row.kind}, and no localisation")
    return row


def _describe(row: ScalarQuestionRow, search: Search) -> ScalarQuestion:
    ends = {"a": search.coordinate(row.a), "b": search.coordinate(row.b)}
    return ScalarQuestion.model_validate(vars(row) | ends)

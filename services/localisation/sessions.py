"""Localisation sessions in the database. An answer, its posterior and the next question commit
together, so a restarted server has nothing to catch up on."""

from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy import bindparam, delete, select

from dwellwise.wire.localisations import LocalisationInfo, LocalisationRequest, ScalarQuestion
from dwellwise.wire.sessions import ENDED
from models.localisations import ScalarQuestionRow
from models.sessions import PosteriorRow, SessionRow
from services.core.arrays import pack, unpack
from services.core.errors import NotFoundError
from services.core.stored import as_stored
from services.localisation.search import Search
from services.localisation.sensors import fitted
from services.numerics.policies.interval.greedy import Choice
from services.numerics.posteriors.intervals import IntervalPosterior
from services.platform.storage.database import Transaction
from services.platform.storage.store import Caller, Store
from services.sessions.answers import Answer, fetch_question, take_answer
from services.sessions.kinds import Kind
from services.sessions.lifecycle import Sessions
from services.sessions.states import add_to_tally, set_state

SCALAR = Kind("scalar", "no localisation")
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
    .where(SessionRow.id == bindparam("id"), SessionRow.kind == SCALAR.name)
    .where(PosteriorRow.slice == 0, PosteriorRow.sector == 0)  # lets the index give the order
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
            row.kind, row.name = SCALAR.name, request.name

            def add_rest(db: Transaction) -> None:
                db.add(PosteriorRow(session_id=row.id, round=0, arrays=packed))
                _propose(db, row, search, choice)

            return add_rest

        return self.info(self._sessions.create(caller, request, idempotency_key, build))

    def info(self, id: str) -> LocalisationInfo:
        return self._current(id).info()

    def settings(self, id: str) -> LocalisationRequest:
        with self._store.db.read() as db:
            return as_stored(LocalisationRequest, SCALAR.fetch(db, id).settings)

    def history(self, id: str, after: int, limit: int) -> list[ScalarQuestion]:
        query = select(ScalarQuestionRow).filter_by(session_id=id)
        query = query.where(ScalarQuestionRow.id > after).order_by(ScalarQuestionRow.id)
        search = Search(self.settings(id))
        with self._store.db.read() as db:
            return [_describe(row, search) for row in db.scalars(query.limit(limit))]

    def answer(self, id: str, question_id: int, y: float) -> LocalisationInfo:
        """Returns once the answer is on disk. An issued question takes one in any state."""
        current = self._current(id)
        if (asked := current.question) is None or asked.id != question_id:
            with self._store.db.read() as db:
                asked = fetch_question(db, SCALAR, ScalarQuestionRow, id, question_id)
            if asked.answered_at is None:  # it was issued after `current` was read
                return self.answer(id, question_id, y)
        reading = _Reading(current, y)
        return reading.after.info() if take_answer(self._store, asked, reading) else self.info(id)

    def _current(self, id: str) -> _Current:
        with self._store.db.read() as db:
            if (found := db.execute(_CURRENT, {"id": id}).first()) is None:
                SCALAR.fetch(db, id)
                raise NotFoundError(f"localisation {id} has no posterior")
        session, question, posterior_id, packed = found
        search = Search(as_stored(LocalisationRequest, session.settings))
        return _Current(session, question, search, search.load(unpack(packed)), posterior_id)


class _Reading(Answer[ScalarQuestionRow]):
    def __init__(self, before: _Current, y: float) -> None:
        self._before, self._search, self._y = before, before.search, y

    def prepare(self, question: ScalarQuestionRow) -> None:
        channel = self._search.types[question.k - 1].channel
        self._posterior = self._before.posterior.updated(question.a, question.b, channel, self._y)
        cost = self._before.session.tally.get("cost", 0) + question.cost
        self._choice = self._search.next(self._posterior, question.id, cost)
        self._packed = pack(self._posterior.to_arrays())

    def record(
        self, db: Transaction, session: SessionRow, question: ScalarQuestionRow, key: str | None
    ) -> None:
        if (surplus := question.id - KEPT_CELLS // self._posterior.mass.size) > 0:
            is_old = PosteriorRow.round.between(1, surplus)
            db.execute(delete(PosteriorRow).filter_by(session_id=session.id).where(is_old))
        db.add(kept := PosteriorRow(session_id=session.id, round=question.id, arrays=self._packed))
        question.y, session.version = self._y, question.id
        add_to_tally(session, {"cost": question.cost})
        asked = (
            None if session.state in ENDED else _propose(db, session, self._search, self._choice)
        )
        db.flush()
        self.after = _Current(session, asked, self._search, self._posterior, kept.id)

    def repeats(self, question: ScalarQuestionRow) -> bool:
        return question.y == self._y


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


def _describe(row: ScalarQuestionRow, search: Search) -> ScalarQuestion:
    ends = {"a": search.coordinate(row.a), "b": search.coordinate(row.b)}
    return ScalarQuestion.model_validate(vars(row) | ends)

"""The named scorers that sessions choose from."""

from functools import lru_cache

from sqlalchemy import or_, select

from dwellwise.wire.scorers import ScorerInfo, ScorerRequest
from models.scorers import ScorerRow
from models.sessions import ChangeRow, SessionRow
from services.core.arrays import unpack
from services.core.errors import ConflictError, InvalidError, NotFoundError
from services.numerics.scorers.base import Scorer
from services.numerics.scorers.catalogue import KINDS
from services.platform.jobs.queue import Jobs, add_job
from services.platform.storage.database import Transaction
from services.platform.storage.store import Caller, Store, fetch
from services.specimens.stacks import Specimens
from services.training.job import check_trainable
from services.training.lessons import gather_lessons

NEWEST_FIRST = select(ScorerRow).order_by(ScorerRow.created_at.desc())


class ScorerRegistry:
    def __init__(self, store: Store, specimens: Specimens, jobs: Jobs) -> None:
        self._store, self._specimens, self._jobs = store, specimens, jobs
        self.load = lru_cache(maxsize=16)(self._load)

    def train(self, caller: Caller, request: ScorerRequest) -> ScorerInfo:
        try:
            check_trainable(self._specimens, request)
            with self._store.db.read() as db:
                lessons = gather_lessons(db, request)
        except NotFoundError as error:
            raise InvalidError(str(error)) from error
        row = ScorerRow(
            name=request.name,
            kind=request.kind,
            pixel_size_nm=self._specimens.info(request.specimen).pixel_size_nm,
            **vars(caller),
        )
        with self._store.db.write() as db:
            row.job = add_job(db, caller, "train", request)
            db.add(row)
            db.flush()
            for lesson in lessons:
                lesson.job_id = row.job_id
            db.add_all(lessons)
        self._jobs.wake()
        return ScorerInfo.model_validate(row)

    def page(self, limit: int, offset: int) -> list[ScorerInfo]:
        with self._store.db.read() as db:
            rows = db.scalars(NEWEST_FIRST.limit(limit).offset(offset))
            return [ScorerInfo.model_validate(row) for row in rows]

    def info(self, name_or_id: str) -> ScorerInfo:
        """A name stands for its newest trained version, or failing that its newest."""
        named = NEWEST_FIRST.where(or_(ScorerRow.id == name_or_id, ScorerRow.name == name_or_id))
        with self._store.db.read() as db:
            rows = db.scalars(named).all()
            if not rows:
                names = db.scalars(select(ScorerRow.name).distinct().limit(20)).all()
                raise NotFoundError(f"there is no scorer {name_or_id!r}; there are {names}")
        trained = (row for row in rows if row.job.state == "finished")
        return ScorerInfo.model_validate(next(trained, rows[0]))

    def delete(self, id: str) -> None:
        def check(db: Transaction) -> list[str]:
            row = fetch(db, ScorerRow, id)
            if row.job.state in ("queued", "running"):
                raise ConflictError(f"the scorer is being trained; cancel job {row.job_id} first")
            for users in (select(SessionRow.id), select(ChangeRow.session_id)):
                if user := db.scalar(users.filter_by(scorer_id=id).limit(1)):
                    raise ConflictError(f"session {user} was acquired with this scorer")
            return [row.blob] if row.blob else []

        def remove_rows(db: Transaction) -> None:
            db.delete(row := fetch(db, ScorerRow, id))
            db.delete(row.job)

        self._store.trash.erase(check, remove_rows)

    def weights(self, id: str) -> bytes:
        """As `core.arrays.pack` wrote them."""
        with self._store.db.read() as db:
            row = fetch(db, ScorerRow, id)
        if row.blob is None or row.job.state != "finished":
            raise ConflictError(f"scorer {row.name!r} is not trained: its job is {row.job.state}")
        return self._store.read(row.blob)

    def _load(self, id: str) -> Scorer:
        return KINDS[self.info(id).kind].from_arrays(unpack(self.weights(id)))

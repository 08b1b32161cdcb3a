"""The queue is the table of jobs. Every replica hands the oldest to whichever slots are free."""

import logging
import threading
import time
from datetime import timedelta

from pydantic import BaseModel
from sqlalchemy import delete, func, select

from dwellwise.wire.scorers import JobInfo, JobState
from models.base import now
from models.jobs import JobRow
from models.leases import LeaseRow
from models.sessions import SessionRow
from services.core.errors import ConflictError, InvalidError, UnavailableError
from services.platform.jobs.attempts import LEASE, UNFINISHED, Ending, end
from services.platform.jobs.capacity import Capacity
from services.platform.jobs.files import JobFile
from services.platform.jobs.kinds import JobKinds
from services.platform.jobs.pools import LocalPool, Pool
from services.platform.jobs.runner import Runner
from services.platform.storage.database import Transaction
from services.platform.storage.leases import Leases
from services.platform.storage.store import Caller, Store, fetch
lazy from services.platform.jobs.cluster.pool import DaskPool

LOOK_S = 1.0
REST_S = 0.05  # a job that cannot be begun must not make the dispatcher spin
SWEEP_S = 60
MOST_UNFINISHED = 200  # of one group

WAITING = (
    select(JobRow.id, JobRow.kind)
    .where(JobRow.state.in_(UNFINISHED), (LEASE + JobRow.id).not_in(select(LeaseRow.name)))
    .order_by(JobRow.created_at)
)

log = logging.getLogger(__name__)


def add_job(
    db: Transaction,
    caller: Caller,
    kind: str,
    request: BaseModel | None,
    session_id: str | None = None,
) -> JobRow:
    """The one place where a job is made. One that is tied to a session is deleted with it."""
    unfinished = select(func.count()).where(
        JobRow.group == caller.group, JobRow.state.in_(UNFINISHED)
    )
    if db.execute(unfinished).scalar_one() >= MOST_UNFINISHED:
        raise ConflictError(f"your group has {MOST_UNFINISHED} unfinished jobs; wait")
    fields = request.model_dump(mode="json") if request else {}
    db.add(row := JobRow(kind=kind, request=fields, session_id=session_id, **vars(caller)))
    return row


class Jobs:
    def __init__(self, store: Store, leases: Leases, capacity: Capacity, kinds: JobKinds) -> None:
        self._store, self._kinds = store, kinds
        self._pool = self._open_pool(Runner(store, leases, kinds), capacity)
        self._news, self._stopping = threading.Event(), threading.Event()
        self._swept_at = -float("inf")
        self._thread = threading.Thread(target=self._serve, name="jobs")

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """A job in the local pool starts over with the next server. One on a worker goes on."""
        self._stopping.set()
        self.wake()
        self._thread.join()
        self._pool.close()

    def submit(
        self, caller: Caller, kind: str, request: BaseModel, session_id: str | None = None
    ) -> JobInfo:
        with self._store.db.write() as db:
            if session_id:
                fetch(db, SessionRow, session_id, lock=True)
            row = add_job(db, caller, kind, request, session_id)
        self.wake()
        return JobInfo.model_validate(row)

    def wake(self) -> None:
        """Call after committing a new job."""
        self._news.set()

    def info(self, id: str) -> JobInfo:
        with self._store.db.read() as db:
            return JobInfo.model_validate(fetch(db, JobRow, id))

    def file(self, id: str) -> JobFile:
        with self._store.db.read() as db:
            return JobFile(self._store.blobs, fetch(db, JobRow, id))

    def page(self, state: JobState | None, limit: int, offset: int) -> list[JobInfo]:
        query = select(JobRow).order_by(JobRow.created_at.desc())
        query = query.filter_by(state=state) if state else query
        with self._store.db.read() as db:
            rows = db.scalars(query.limit(limit).offset(offset))
            return [JobInfo.model_validate(row) for row in rows]

    def cancel(self, id: str) -> JobInfo:
        """Its runner, wherever that is, kills the work when it next looks."""
        with self._store.db.write() as db:
            if (job := fetch(db, JobRow, id, lock=True)).state in UNFINISHED:
                end(job, Ending("cancelled"))
        if job.state != "cancelled":
            raise ConflictError(f"the job has already {job.state}")
        self._store.blobs.delete_folder(job.folder)
        return JobInfo.model_validate(job)

    def sweep(self) -> None:
        """Delete the jobs whose time is up."""
        for kind, kept in self._expiring():
            old = select(JobRow).filter_by(kind=kind).where(JobRow.ended_at < now() - kept)
            with self._store.db.read() as db:
                jobs = db.scalars(old).all()
            for job in jobs:
                self._store.blobs.delete_folder(job.folder)
                with self._store.db.write() as db:
                    db.execute(delete(JobRow).filter_by(id=job.id))

    def _expiring(self) -> list[tuple[str, timedelta]]:
        return [(name, kind.kept) for name, kind in self._kinds.items() if kind.kept]

    def _open_pool(self, runner: Runner, capacity: Capacity) -> Pool:
        if capacity.cluster is None:
            return LocalPool(runner, capacity.slots, self.wake)
        if not self._store.db.is_shared:
            raise InvalidError("a scheduler needs PostgreSQL, which its workers share")

        return DaskPool(capacity.cluster)

    def _serve(self) -> None:
        while not self._stopping.is_set():
            self._news.clear()
            try:
                self._dispatch()
                if time.monotonic() - self._swept_at > SWEEP_S:
                    self._swept_at = time.monotonic()
                    self.sweep()
            except UnavailableError as error:
                log.warning("jobs wait: %s", error)
            except Exception:
                log.exception("cannot hand out jobs")
            if not self._stopping.wait(REST_S):
                self._news.wait(LOOK_S)

    def _dispatch(self) -> None:
        with self._store.db.read() as db:
            waiting = db.execute(WAITING).all()
        for lane, vacancies in self._pool.vacancies().items() if waiting else ():
            for id in [id for id, kind in waiting if self._kinds[kind].lane == lane][:vacancies]:
                self._pool.submit(lane, id)

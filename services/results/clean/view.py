"""Asking for a clean view, and how far it has come."""

from sqlalchemy import select

from dwellwise.wire.clean import CleanInfo, CleanRequest
from dwellwise.wire.scorers import JobInfo
from models.jobs import JobRow
from services.core.errors import ConflictError
from services.imaging.kind import IMAGE
from services.imaging.slices.clean import clean_slices
from services.platform.jobs.queue import Jobs
from services.platform.storage.store import Caller, Store


def begin(store: Store, jobs: Jobs, caller: Caller, id: str, request: CleanRequest) -> JobInfo:
    """Only a finished slice is taken, so no later answer can make its clean view stale."""
    with store.db.read() as db:
        session = IMAGE.fetch(db, id)
    if not (done := session.slices_done):
        raise ConflictError(f"the session is {session.state}, and has finished no slice")
    slices = sorted(set(request.slices or range(done)))
    if slices[-1] >= done:
        raise ConflictError(f"the session has finished slices 0 to {done - 1}, not {slices[-1]}")
    job = _latest_job(store, id)
    if job and job.state in ("queued", "running") and job.request["slices"] == slices:
        return JobInfo.model_validate(job)
    return jobs.submit(caller, "clean", CleanRequest(slices=slices), id)


def describe(store: Store, id: str) -> CleanInfo:
    job = _latest_job(store, id)  # first, so that a finished job's slices are all listed
    return CleanInfo(slices=clean_slices(store, id), job=job and JobInfo.model_validate(job))


def _latest_job(store: Store, id: str) -> JobRow | None:
    query = select(JobRow).filter_by(session_id=id, kind="clean")
    with store.db.read() as db:
        return db.scalar(query.order_by(JobRow.created_at.desc()).limit(1))

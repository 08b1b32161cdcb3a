"""A job's row, as it starts and ends. Attempts may overlap after a stall; only the last counts."""

from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import select

from models.base import now
from models.jobs import JobRow
from services.platform.storage.database import Transaction

UNFINISHED = ("queued", "running")
LEASE = "job:"
MOST_INTERRUPTIONS = 3


@dataclass(frozen=True)
class Ending:
    state: Literal["finished", "failed", "cancelled"]
    error: str | None = None
    result: dict[str, Any] | None = None


def begin(job: JobRow) -> None:
    """For the holder of the job's lease, who finds it running only if its last attempt died."""
    if job.state == "running":
        job.interruptions += 1
        if job.interruptions > MOST_INTERRUPTIONS:
            cause = job.error or "its server or worker died; was memory short?"
            end(job, Ending("failed", f"interrupted {job.interruptions} times, last as {cause}"))
    if job.state in UNFINISHED:
        job.state, job.progress, job.error = "running", 0.0, None
        job.attempt += 1


def end(job: JobRow, ending: Ending) -> None:
    job.state, job.error, job.result = ending.state, ending.error, ending.result
    job.progress = 1.0 if ending.state == "finished" else job.progress
    job.ended_at = now()


def current(db: Transaction, job: JobRow, *, lock: bool = True) -> JobRow | None:
    """The job's row, unless it has ended, gone or been started again since `job` was read."""
    query = select(JobRow).filter_by(id=job.id, attempt=job.attempt, state="running")
    return db.scalar(query.with_for_update() if lock else query)

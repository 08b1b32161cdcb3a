"""Following a server's background work."""

import time
from collections.abc import Callable

from dwellwise.connection import Connection, DwellwiseError
from dwellwise.wire.scorers import JobInfo

LOOK_S = 0.3


def wait_for(
    connection: Connection, job: JobInfo, on_progress: Callable[[float], object]
) -> JobInfo:
    """The job once it has finished. Raises if it fails or is cancelled."""
    while job.state in ("queued", "running"):
        time.sleep(LOOK_S)
        job = JobInfo.model_validate(connection.get(f"/jobs/{job.id}"))
        on_progress(job.progress)
    if job.state != "finished":
        raise DwellwiseError(f"the {job.kind} job {job.state}: {job.error or 'as was asked'}")
    return job

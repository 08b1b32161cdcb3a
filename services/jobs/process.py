"""The process that does a job's work. It reports to its runner, which may kill it at any moment."""

import json
import logging
import multiprocessing
import os
import signal
import tempfile
import threading
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from models.jobs import JobRow
from services import logs
from services.errors import RefusalError, UnavailableError
from services.jobs.catalogue import KINDS
from services.jobs.record import Ending
from services.storage.store import Location, Store

Job = JobRow
Progress = Callable[[float], None]
Work = Callable[[Store, Job, Progress], dict[str, Any] | None]
"""Takes the job and a function to report progress to, and returns the job's result, as JSON.

It must be safe to run again."""

REPORT_S = 1.0

log = logging.getLogger(__name__)


def main(location: Location, job: JobRow, folder: Path, runner: Connection) -> None:
    """Sends shares done, and at last an `Ending`, or the cause of an interruption."""
    for sent_to_the_whole_group in (signal.SIGINT, signal.SIGTERM):
        signal.signal(sent_to_the_whole_group, signal.SIG_IGN)
    threading.Thread(target=_exit_with_the_runner, daemon=True).start()
    logs.start()
    tempfile.tempdir, reported = str(folder), time.monotonic()

    def progress(share: float) -> None:
        nonlocal reported
        if time.monotonic() - reported > REPORT_S:
            runner.send(float(share))
            runner.recv()  # a runner that is stalled or cut off may have lost the job to another
            reported = time.monotonic()

    outcome = _work(location, job, progress)
    logging.shutdown()
    runner.send(outcome)


def _work(location: Location, job: JobRow, progress: Progress) -> Ending | str:
    try:
        work: Work = resolve_name(KINDS[job.kind])
        result = work(Store(location), job, progress)
        json.dumps(result, allow_nan=False)
    except RefusalError as refusal:
        return Ending("failed", str(refusal))
    except UnavailableError:
        return "the database or the blob store was away"
    except Exception as error:
        log.exception("job %s failed", job.id)
        return Ending("failed", repr(error))
    return Ending("finished", result=result)


def _exit_with_the_runner() -> None:
    if runner := multiprocessing.parent_process():
        runner.join()
        os._exit(1)

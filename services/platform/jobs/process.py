"""The process that does a job's work. It reports to its runner, which may kill it at any moment."""

import json
import logging
import multiprocessing
import os
import signal
import tempfile
import threading
import time
from multiprocessing.connection import Connection
from pathlib import Path

from models.jobs import JobRow
from services.core.errors import RefusalError, UnavailableError
from services.core.progress import Progress
from services.platform import logs
from services.platform.jobs.attempts import Ending
from services.platform.jobs.kinds import Work
from services.platform.storage.store import Location, Store

REPORT_S = 1.0

log = logging.getLogger(__name__)


def main(location: Location, job: JobRow, work: Work, folder: Path, runner: Connection) -> None:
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

    outcome = _work(location, job, work, progress)
    logging.shutdown()
    runner.send(outcome)


def _work(location: Location, job: JobRow, work: Work, progress: Progress) -> Ending | str:
    try:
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

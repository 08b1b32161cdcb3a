"""Sees one attempt at a job through, in a server's pool or on a Dask worker alike."""

import logging
import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

from models.jobs import JobRow
from services.core.errors import UnavailableError
from services.platform.jobs import process
from services.platform.jobs.attempts import LEASE, Ending, begin, current, end
from services.platform.jobs.kinds import JobKinds
from services.platform.storage.leases import Leases
from services.platform.storage.scratch import scratch
from services.platform.storage.store import Store

LOOK_S = 0.5
NICENESS = 5

log = logging.getLogger(__name__)


class Runner:
    def __init__(self, store: Store, leases: Leases, kinds: JobKinds) -> None:
        self._store, self._leases, self._kinds = store, leases, kinds
        self._stopping = threading.Event()

    def run(self, id: str) -> None:
        """Does nothing if the job has ended, or another runner has it."""
        with suppress(UnavailableError):
            if not self._stopping.is_set() and self._leases.acquire(LEASE + id):
                try:
                    self._attempt(id)
                finally:
                    self._leases.release(LEASE + id)

    def stop(self) -> None:
        """Every `run` soon returns, and puts its job back in the queue."""
        self._stopping.set()

    def _attempt(self, id: str) -> None:
        with self._store.db.write() as db:
            if (job := db.get(JobRow, id, with_for_update=True)) is None:
                return
            begin(job)
        if job.state == "running":
            log.info("job %s (%s) begins attempt %d", id, job.kind, job.attempt)
            try:
                with self._started(job) as (child, pipe):
                    outcome = self._follow(job, child, pipe)
            except OSError as error:
                outcome = f"its machine could not run it: {error.strerror or error}"
            if isinstance(outcome, str):
                log.warning("job %s was interrupted, as %s", id, outcome)
                self._patiently(self._store.check)  # so that one outage counts once
            self._patiently(lambda: self._record(job, outcome))
        self._patiently(lambda: self._tidy(job))

    @contextmanager
    def _started(self, job: JobRow) -> Iterator[tuple[BaseProcess, Connection]]:
        location, context = self._store.location, multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        with scratch(location.data_dir) as folder, ours:
            given = location, job, self._kinds[job.kind].work, folder, theirs
            child = context.Process(target=process.main, args=given)
            with theirs:
                child.start()
            try:
                # At once: on Linux it reaches no thread that an import has already started.
                if hasattr(os, "setpriority") and child.pid:
                    os.setpriority(os.PRIO_PROCESS, child.pid, os.nice(0) + NICENESS)
                yield child, ours
            finally:
                child.kill()
                child.join()

    def _follow(self, job: JobRow, child: BaseProcess, pipe: Connection) -> Ending | str | None:
        """None if the job is no longer this runner's to do."""
        while not self._stopping.is_set():
            try:
                message = pipe.recv() if pipe.poll(LOOK_S) else None
            except EOFError, ConnectionError:
                child.join()
                return f"its process ended with code {child.exitcode}; was memory short?"
            if isinstance(message, Ending | str):
                return message
            if not self._patiently(partial(self._report, job, message)):
                break
            if message is not None:
                with suppress(ConnectionError):  # the next `recv` finds it dead
                    pipe.send(None)
        return None

    def _report(self, job: JobRow, share: float | None) -> bool:
        """Whether the attempt should go on."""
        with self._store.db.read() if share is None else self._store.db.write() as db:
            if (row := current(db, job, lock=share is not None)) and share is not None:
                row.progress = share
        if row and not self._leases.holds(LEASE + job.id):  # it lapsed, and nobody has taken over
            self._leases.acquire(LEASE + job.id)
        return row is not None

    def _record(self, job: JobRow, outcome: Ending | str | None) -> None:
        with self._store.db.write() as db:
            if (row := current(db, job)) is None:
                return
            if outcome is None:
                row.state, row.progress = "queued", 0.0
            elif isinstance(outcome, str):
                row.error = outcome  # left running with no lease, it is soon begun again
            else:
                end(row, outcome)
                log.info("job %s has %s", job.id, outcome.state)

    def _tidy(self, job: JobRow) -> None:
        with self._store.db.read() as db:
            row = db.get(JobRow, job.id)
        if row is None or row.state in ("failed", "cancelled"):
            self._store.blobs.delete_folder(job.folder)

    def _patiently[Result](self, action: Callable[[], Result]) -> Result:
        """Waits out an outage of the store, unless the runner is stopping."""
        while True:
            try:
                return action()
            except UnavailableError:
                if self._stopping.wait(LOOK_S):
                    raise

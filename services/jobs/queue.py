"""Runs jobs one at a time, each in a process that yields the CPU to acquisitions."""

import logging
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable
from multiprocessing.process import BaseProcess
from pkgutil import resolve_name
from typing import Any

from pydantic import BaseModel
from sqlalchemy import select, update

from dwellwise.wire.scorers import JobInfo
from models.base import now
from models.jobs import JobRow
from models.sessions import SessionRow
from services.errors import ConflictError, RefusalError
from services.jobs.catalogue import KINDS
from services.storage.store import Caller, Location, Store, fetch

Work = Callable[[Store, JobRow, Callable[[float], None]], dict[str, Any] | None]
"""Takes the job and a function to report progress to, and returns the job's result, as JSON.

It must be safe to run again."""

log = logging.getLogger(__name__)


class Jobs:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._news = threading.Event()
        self._lock = threading.Lock()
        self._stopping = False
        self._running: dict[str, BaseProcess] = {}
        self._thread = threading.Thread(target=self._serve, name="jobs")

    def start(self) -> None:
        with self._store.db.write() as db:
            db.execute(update(JobRow).filter_by(state="running").values(state="queued", progress=0))
        self._thread.start()

    def stop(self) -> None:
        """An interrupted job starts over with the next server."""
        with self._lock:
            self._stopping = True
            for process in self._running.values():
                process.kill()
        self._news.set()
        self._thread.join()

    def submit(
        self, caller: Caller, kind: str, request: BaseModel, session_id: str | None = None
    ) -> JobInfo:
        """A job that is tied to a session is stopped and deleted with it."""
        fields = request.model_dump(mode="json")
        row = JobRow(kind=kind, request=fields, session_id=session_id, **vars(caller))
        with self._store.db.write() as db:
            if session_id:
                fetch(db, SessionRow, session_id, lock=True)
            db.add(row)
        self.wake()
        return JobInfo.model_validate(row)

    def wake(self) -> None:
        """Call after committing a new job."""
        self._news.set()

    def info(self, id: str) -> JobInfo:
        with self._store.db.read() as db:
            return JobInfo.model_validate(fetch(db, JobRow, id))

    def cancel(self, id: str) -> JobInfo:
        with self._lock:
            _end(self._store, id, "cancelled")
            if process := self._running.get(id):
                process.kill()
        if (info := self.info(id)).state != "cancelled":
            raise ConflictError(f"the job has already {info.state}")
        return info

    def _serve(self) -> None:
        while not self._stopping:
            self._news.clear()
            try:
                ran = self._run_next()
            except Exception:
                log.exception("cannot run the next job")
                ran = False
            if not ran and not self._stopping:
                self._news.wait(10)

    def _run_next(self) -> bool:
        oldest = select(JobRow).filter_by(state="queued").order_by(JobRow.created_at).limit(1)
        with self._lock:
            with self._store.db.write() as db:
                if self._stopping or (job := db.scalar(oldest.with_for_update())) is None:
                    return False
                job.state = "running"
            arguments = (self._store.location, job.id)
            process = multiprocessing.get_context("spawn").Process(target=_run, args=arguments)
            process.start()
            self._running[job.id] = process
        process.join()
        with self._lock:
            del self._running[job.id]
            if not self._stopping:
                death = f"its process ended with code {process.exitcode}; was memory short?"
                _end(self._store, job.id, "failed", death)
        return True


def _end(
    store: Store,
    id: str,
    state: str,
    error: str | None = None,
    result: dict[str, Any] | None = None,
) -> None:
    """The first ending counts."""
    with store.db.write() as db:
        job = fetch(db, JobRow, id, lock=True)
        if job.state in ("queued", "running"):
            job.state, job.error, job.result, job.ended_at = state, error, result, now()
            job.progress = 1.0 if state == "finished" else job.progress


def _run(location: Location, id: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the server's to handle
    threading.Thread(target=_exit_with_the_server, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(5)
    store, reported = Store(location), time.monotonic()

    def progress(share: float) -> None:
        nonlocal reported
        if time.monotonic() - reported > 1:
            reported = time.monotonic()
            with store.db.write() as db:
                db.execute(update(JobRow).filter_by(id=id).values(progress=share))

    with store.db.read() as db:
        job = fetch(db, JobRow, id)
    try:
        work: Work = resolve_name(KINDS[job.kind])
        result = work(store, job, progress)
    except RefusalError as refusal:
        _end(store, id, "failed", str(refusal))
    except Exception as error:
        log.exception("job %s failed", id)
        _end(store, id, "failed", repr(error))
    else:
        _end(store, id, "finished", result=result)


def _exit_with_the_server() -> None:
    if server := multiprocessing.parent_process():
        server.join()
        os._exit(1)

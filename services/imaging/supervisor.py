"""Starts image sessions, and keeps each running one's threads at work.

A thread works under a lease, so each session has one loop and one runner among all replicas.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial

from sqlalchemy import select

from dwellwise.wire.instruments import Bridged
from dwellwise.wire.sessions import SessionRequest, SessionSettings
from models.leases import LeaseRow
from models.sessions import SessionRow
from services.core.errors import RefusalError, UnavailableError
from services.core.stored import as_stored
from services.imaging.disk import why_no_room
from services.imaging.instrument.ownership import join_queue
from services.imaging.instrument.runner import Runners
from services.imaging.kind import IMAGE
from services.imaging.loop import Loop, add_sectors
from services.imaging.plans import Plan, Policies
from services.imaging.questions import for_the_loop
from services.imaging.setup import Setup
from services.imaging.situations import STEP_DUE
from services.numerics.dwell import dose_warnings
from services.platform.signals import Signals
from services.platform.storage.database import Transaction
from services.platform.storage.leases import LeaseLostError, Leases
from services.platform.storage.store import Caller, Store
from services.sessions.lifecycle import Sessions
from services.sessions.states import warn

log = logging.getLogger(__name__)

IDLE_S = 60  # an idle session gives up its threads and caches; the next answer wakes it
STOP_S = 10  # then a thread is left behind, which is no worse than a crash
RETRY_S = 0.5

SIMULATED = select(SessionRow.id).filter_by(state="running", kind=IMAGE.name, is_simulated=True)

type Worker = Callable[[], bool]
"""Does one piece of work, and says whether there was any."""


def _lease(id: str, role: str) -> str:
    return f"{role}:{id}"


class Supervisor:
    def __init__(
        self,
        store: Store,
        signals: Signals,
        leases: Leases,
        sessions: Sessions,
        runners: Runners,
        setup: Setup,
    ) -> None:
        self._store, self._signals, self._sessions = store, signals, sessions
        self._runners, self._setup = runners, setup
        self._leases, self._lock = leases, threading.Lock()
        self._threads: dict[tuple[str, str], tuple[threading.Thread, threading.Event]] = {}
        self._stopping = False

    def start(self) -> None:
        self.sweep()

    def sweep(self) -> None:
        """Take up work that nobody was told of, or whose server has stopped."""
        with self._store.db.read() as db:
            holders = dict(db.execute(select(LeaseRow.name, LeaseRow.replica_id)).all())
            due = [(id, "loop") for id in db.scalars(STEP_DUE)]
            due += [(id, "runner") for id in db.scalars(SIMULATED)]
        for id, role in due:
            if holders.get(_lease(id, role)) in (None, self._leases.replica_id):
                self.wake(id, role)

    def stop(self) -> None:
        with self._lock:
            self._stopping = True
            threads = list(self._threads.values())
        for _, news in threads:
            news.set()
        for thread, _ in threads:
            thread.join(STOP_S)

    def create(self, caller: Caller, request: SessionRequest, idempotency_key: str | None) -> str:
        def build(row: SessionRow) -> Callable[[Transaction], None]:
            settings, row.scorer_id = self._setup.resolve(request)
            policy = self._setup.policy(settings, row.scorer_id)
            row.kind, row.name, row.settings = IMAGE.name, settings.name, settings.applied()
            row.slices, row.damage_limit_scans = row.settings["slices"], settings.damage_limit_scans
            instrument = settings.instrument
            row.instrument = instrument.name if isinstance(instrument, Bridged) else None
            row.surface = 0 if instrument.confirms else None

            def add_rest(db: Transaction) -> None:
                add_sectors(db, row, policy)
                join_queue(db, row)
                for message in dose_warnings(settings):
                    warn(db, row, message)

            return add_rest

        id = self._sessions.create(caller, request, idempotency_key, build)
        # The first question is ready by the time that the caller learns the session's id.
        with self._pausing_on_error(id), self._worker(id, "loop") as step:
            if step:
                step()
        self.wake(id)
        return id

    def wake(self, id: str, role: str = "loop") -> None:
        """Make sure that a thread looks at the session again."""
        with self._lock:
            if entry := self._threads.get((id, role)):
                entry[1].set()
            elif not self._stopping:
                news = threading.Event()
                thread = threading.Thread(
                    target=self._work, args=(id, role, news), name=role, daemon=True
                )
                self._threads[id, role] = thread, news
                thread.start()

    def _work(self, id: str, role: str, news: threading.Event) -> None:
        while True:
            news.clear()
            with self._pausing_on_error(id), ExitStack() as stack:
                if self._leases.acquire(_lease(id, role)):
                    stack.callback(self._leases.release, _lease(id, role))
                    self._work_until_idle(id, role, news)
            with self._lock:
                if self._stopping or not news.is_set():
                    del self._threads[id, role]
                    return

    @contextmanager
    def _pausing_on_error(self, id: str) -> Iterator[None]:
        """Nothing is cut while a session is paused, and the operator may mend the cause."""
        try:
            yield
        except (LeaseLostError, UnavailableError) as error:  # a sweep takes the session up again
            log.warning("session %s is set aside: %r", id, error)
        except Exception as error:
            log.exception("session %s is paused by an error", id)
            reason = str(error) if isinstance(error, RefusalError) else repr(error)
            while not self._stopping:
                try:
                    self._sessions.change_state(id, "paused", f"the server met an error: {reason}")
                except RefusalError:  # it has ended
                    pass
                except Exception:  # left running, it would wait for ever for this thread
                    log.exception("cannot pause session %s yet", id)
                    time.sleep(RETRY_S)
                    continue
                break

    def _work_until_idle(self, id: str, role: str, news: threading.Event) -> None:
        with (
            self._worker(id, role) as worker,
            self._signals.listening(id, news.set),
            self._signals.listening(for_the_loop(id), news.set),
        ):
            while worker and not self._stopping and self._leases.holds(_lease(id, role)):
                news.clear()
                try:
                    if worker() or (role == "loop" and news.wait(RETRY_S)):
                        continue
                    if not self._is_running(id) or self._stopping or not news.wait(IDLE_S):
                        return
                except UnavailableError:  # a runner may be holding an answer
                    time.sleep(RETRY_S)

    def _is_running(self, id: str) -> bool:
        with self._store.db.read() as db:
            return db.scalar(select(SessionRow.state).filter_by(id=id)) == "running"

    def _worker(self, id: str, role: str) -> AbstractContextManager[Worker | None]:
        if not self._is_running(id) or (info := self._sessions.info(id)).kind != IMAGE.name:
            return nullcontext()
        settings = as_stored(SessionSettings, info.settings)
        if role == "runner":
            fence = partial(self._leases.require, name=_lease(id, role))
            return self._runners.open(
                id, settings, lambda: self.wake(id), lambda: self._stopping, fence
            )
        policies = Policies(self._store, self._setup, Plan(settings, info.scorer_id))
        loop = Loop(self._store, id, settings, policies)

        def step() -> bool:
            reason = why_no_room(self._store.blobs, policies.sectors, self._store.reserve_bytes)
            if reason and self._is_running(id):
                self._sessions.change_state(id, "paused", reason)
            if stepped := loop.step():
                self._signals.send(id)
            if info.is_simulated:
                self.wake(id, "runner")
            return stepped

        return nullcontext(step)

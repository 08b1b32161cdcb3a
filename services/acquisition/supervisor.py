"""Starts image sessions, and keeps each running one's threads at work."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress

from sqlalchemy import select

from dwellwise.wire.instruments import Simulated
from dwellwise.wire.sessions import SessionRequest
from models.sessions import SessionRow
from services.acquisition.exchange import Exchange
from services.acquisition.loop import Loop, add_tiles
from services.acquisition.runner import Runner
from services.acquisition.setup import Setup
from services.errors import RefusalError
from services.sessions import Sessions
from services.signals import Signals
from services.specimens import Specimens
from services.storage.database import Transaction
from services.storage.store import Caller, Store

log = logging.getLogger(__name__)

IDLE_S = 60  # an idle session gives up its threads and caches; the next answer wakes it

Worker = Callable[[], bool]
"""Does one piece of work, and says whether there was any."""


class Supervisor:
    def __init__(
        self,
        store: Store,
        signals: Signals,
        sessions: Sessions,
        exchange: Exchange,
        specimens: Specimens,
        setup: Setup,
    ) -> None:
        self._store, self._signals, self._sessions = store, signals, sessions
        self._exchange, self._specimens, self._setup = exchange, specimens, setup
        self._lock = threading.Lock()
        self._threads: dict[tuple[str, str], tuple[threading.Thread, threading.Event]] = {}
        self._stopping = False

    def start(self) -> None:
        """Go on with whatever was running when the last server stopped."""
        with self._store.db.read() as db:
            running = db.scalars(select(SessionRow.id).filter_by(state="running")).all()
        for id in running:
            self.wake(id)

    def stop(self) -> None:
        with self._lock:
            self._stopping = True
            threads = list(self._threads.values())
        for thread, news in threads:
            news.set()
            thread.join()

    def create(self, caller: Caller, request: SessionRequest, idempotency_key: str | None) -> str:
        def build(row: SessionRow) -> Callable[[Transaction], None]:
            settings, row.scorer_id = self._setup.resolve(request)
            policy = self._setup.policy(settings, row.scorer_id)
            row.kind, row.name, row.settings = "image", settings.name, settings.model_dump()
            row.slices = row.settings["slices"]
            return lambda db: add_tiles(db, row, policy)

        id = self._sessions.create(caller, request, idempotency_key, build)
        info = self._sessions.info(id)
        settings = SessionRequest.model_validate(info.settings)
        # The first question is ready by the time that the caller learns the session's id.
        Loop(self._store, id, settings, self._setup.policy(settings, info.scorer_id)).step()
        self.wake(id)
        return id

    def wake(self, id: str, role: str = "loop") -> None:
        """Make sure that a thread looks at the session again."""
        with self._lock:
            if entry := self._threads.get((id, role)):
                entry[1].set()
            elif not self._stopping:
                news = threading.Event()
                thread = threading.Thread(target=self._work, args=(id, role, news), name=role)
                self._threads[id, role] = thread, news
                thread.start()

    def _work(self, id: str, role: str, news: threading.Event) -> None:
        while True:
            try:
                self._work_until_idle(id, role, news)
            except Exception as error:
                # Nothing is cut while a session is paused, and the operator may mend the cause.
                log.exception("session %s is paused by an error", id)
                with suppress(RefusalError):
                    self._sessions.change_state(id, "paused", f"the server met an error: {error!r}")
            finally:
                with self._lock:
                    if leaving := self._stopping or not news.is_set():
                        del self._threads[id, role]
            if leaving:
                return

    def _work_until_idle(self, id: str, role: str, news: threading.Event) -> None:
        news.clear()
        if (worker := self._worker(id, role)) is None:
            return
        with self._signals.listening(id, news.set):
            while not self._stopping:
                news.clear()
                if worker():
                    continue
                if not self._is_running(id) or self._stopping or not news.wait(IDLE_S):
                    return

    def _is_running(self, id: str) -> bool:
        with self._store.db.read() as db:
            return db.scalar(select(SessionRow.state).filter_by(id=id)) == "running"

    def _worker(self, id: str, role: str) -> Worker | None:
        if not self._is_running(id) or (info := self._sessions.info(id)).kind != "image":
            return None
        settings = SessionRequest.model_validate(info.settings)
        instrument = settings.instrument
        if role == "runner":
            assert isinstance(instrument, Simulated)
            return Runner(self._exchange, self._specimens, id, instrument).step
        loop = Loop(self._store, id, settings, self._setup.policy(settings, info.scorer_id))

        def step() -> bool:
            if stepped := loop.step():
                self._signals.send(id)
            if isinstance(instrument, Simulated):
                self.wake(id, "runner")
            return stepped

        return step

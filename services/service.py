"""Puts the services together over one store."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Protocol

from filelock import FileLock, Timeout
from threadpoolctl import threadpool_limits

from services.acquisition.chores import Chore
from services.acquisition.console import Console
from services.acquisition.exchange import Exchange
from services.acquisition.handshake import Handshake
from services.acquisition.roster import Roster
from services.acquisition.runner import Runners
from services.acquisition.setup import Setup
from services.acquisition.supervisor import Supervisor
from services.acquisition.watchdog import Watchdog
from services.acquisition.webhook import Webhook
from services.errors import ConflictError
from services.jobs.capacity import Capacity
from services.jobs.queue import Jobs
from services.library import Library
from services.sessions import Sessions
from services.signals import Signals
from services.specimens import Specimens
from services.storage.leases import Leases
from services.storage.store import Location, Store
from services.workflow.paint import Paintings
from services.workflow.predictions import Predictions
from services.workflow.review import Review
from services.workflow.steering import Steering
from services.workflow.uploads import Uploads


@dataclass(frozen=True)
class Vigil:
    """How the server looks after runs that nobody watches."""

    min_free_mb: float
    webhook_url: str | None
    heartbeat_s: float | None


class Part(Protocol):
    def start(self) -> None: ...

    def stop(self) -> None: ...


class Service:
    def __init__(self, location: Location, vigil: Vigil, capacity: Capacity | None = None) -> None:
        self.store = store = Store(location)
        self.signals = Signals(store.db)
        self.leases = Leases(store.db)
        self.specimens = Specimens(store)
        self.jobs = Jobs(store, self.leases, capacity or Capacity())
        self.library = Library(store, self.specimens, self.jobs)
        self.sessions = Sessions(store, self.signals)
        self.roster = Roster(store)
        self.setup = Setup(self.specimens, self.library, self.roster)
        self.exchange = Exchange(store, self.signals)
        self.handshake = Handshake(self.sessions)
        self.console = Console(self.sessions, self.specimens)
        runners = Runners(self.exchange, self.sessions, self.specimens)
        reserve_bytes = int(vigil.min_free_mb * 1e6)
        self.supervisor = Supervisor(
            store, self.signals, self.leases, self.sessions, runners, self.setup, reserve_bytes
        )
        self.paintings = Paintings(store, self.specimens)
        self.uploads = Uploads(store, self.specimens, self.paintings, reserve_bytes)
        self.predictions = Predictions(self.specimens, self.library)
        self.review = Review(store)
        self.steering = Steering(store, self.sessions, self.setup)
        webhook = Webhook(store, vigil.webhook_url, vigil.heartbeat_s)
        self._chores = [
            Chore("sweep", self.supervisor.sweep),
            Chore("watchdog", Watchdog(store, self.sessions).look, self.leases),
            Chore("webhook", webhook.deliver, self.leases),
        ]

    @contextmanager
    def running(self) -> Iterator[None]:
        """Migrate the store, and keep its sessions and jobs going until the block ends."""
        data_dir = self.store.location.data_dir
        with ExitStack() as stack:
            if not self.store.db.is_shared:
                try:
                    stack.enter_context(FileLock(data_dir / "server.lock", blocking=False))
                except Timeout as error:
                    raise ConflictError(f"another server is using {data_dir}") from error
            # Our matrices are small, and BLAS's idle threads spin on cores that the scorer needs.
            stack.enter_context(threadpool_limits(1, "blas"))
            stack.callback(self.store.db.close)
            self.store.db.migrate()
            self.store.seal()
            self.uploads.clear()
            heart = [Chore("heartbeat", self.leases.beat)] if self.store.db.is_shared else []
            parts: tuple[Part, ...] = (
                self.leases,
                *heart,
                self.signals,
                self.jobs,
                self.supervisor,
                *self._chores,
            )
            for part in parts:
                part.start()
                stack.callback(part.stop)
            yield

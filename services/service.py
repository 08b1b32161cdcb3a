"""Puts the services together over one store."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from filelock import FileLock, Timeout

from services.acquisition.exchange import Exchange
from services.acquisition.setup import Setup
from services.acquisition.supervisor import Supervisor
from services.errors import ConflictError
from services.jobs.queue import Jobs
from services.jobs.training import train_scorer
from services.library import Library
from services.sessions import Sessions
from services.signals import Signals
from services.specimens import Specimens
from services.storage.store import Location, Store


class Service:
    def __init__(self, location: Location) -> None:
        self.store = store = Store(location)
        self.signals = Signals()
        self.specimens = Specimens(store)
        self.jobs = Jobs(store, {"train": train_scorer})
        self.library = Library(store, self.specimens, self.jobs)
        self.sessions = Sessions(store, self.signals)
        self.setup = Setup(self.specimens, self.library)
        self.exchange = Exchange(store, self.signals)
        self.supervisor = Supervisor(
            store, self.signals, self.sessions, self.exchange, self.specimens, self.setup
        )

    @contextmanager
    def running(self) -> Iterator[None]:
        """Migrate the store, and keep its sessions and jobs going until the block ends."""
        data_dir = self.store.location.data_dir
        with ExitStack() as stack:
            try:
                stack.enter_context(FileLock(data_dir / "server.lock", blocking=False))
            except Timeout as error:
                raise ConflictError(f"another server is using {data_dir}") from error
            stack.callback(self.store.db.close)
            self.store.db.migrate()
            for part in (self.jobs, self.supervisor):
                part.start()
                stack.callback(part.stop)
            yield

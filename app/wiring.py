"""Puts the services together over one store."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Protocol

from filelock import FileLock, Timeout
from threadpoolctl import threadpool_limits

from app.settings import Settings
from services.core.errors import ConflictError
from services.imaging.instrument.exchange import Exchange
from services.imaging.instrument.handshake import Handshake
from services.imaging.instrument.registry import InstrumentRegistry
from services.imaging.instrument.runner import Runners
from services.imaging.instrument.watchdog import Watchdog
from services.imaging.kind import IMAGE
from services.imaging.operator.controls import Controls
from services.imaging.operator.steering import Steering
from services.imaging.setup import Setup
from services.imaging.supervisor import Supervisor
from services.localisation.sessions import SCALAR, Localisations
from services.mri.designs import Designs
from services.mri.kind import KSPACE
from services.mri.series import SeriesStore
from services.mri.sessions import KspaceSessions
from services.platform.chores import Chore
from services.platform.jobs.kinds import JobKinds
from services.platform.jobs.queue import Jobs
from services.platform.signals import Signals
from services.platform.storage.leases import Leases
from services.platform.storage.scratch import clear_scratch
from services.platform.storage.store import Store
from services.results.exports.downloads import Downloads
from services.results.forecast.forecaster import Forecaster
from services.results.forecast.ground import Grounds
from services.results.pictures.drawing import Pictures
from services.results.review import Review
from services.sessions.lifecycle import Sessions
from services.sessions.webhook import Webhook
from services.specimens.paint import Paintings
from services.specimens.stacks import Specimens
from services.specimens.uploads import Uploads
from services.training.predictions import Predictions
from services.training.registry import ScorerRegistry

SESSION_KINDS = (IMAGE, KSPACE, SCALAR)


class Part(Protocol):
    def start(self) -> None: ...

    def stop(self) -> None: ...


class Services:
    def __init__(self, settings: Settings, job_kinds: JobKinds) -> None:
        self.store = store = Store(settings.location(), int(settings.min_free_mb * 1e6))
        self.signals = Signals(store.db)
        self.leases = Leases(store.db, store.replica_id)
        self.specimens = Specimens(store)
        self.jobs = Jobs(store, self.leases, settings.capacity(), job_kinds)
        self.scorers = ScorerRegistry(store, self.specimens, self.jobs)
        self.sessions = Sessions(store, self.signals, SESSION_KINDS)
        self.instruments = InstrumentRegistry(store, self.signals)
        self.setup = Setup(self.specimens, self.scorers, self.instruments)
        self.exchange = Exchange(store, self.signals)
        self.handshake = Handshake(self.sessions)
        self.controls = Controls(self.sessions, self.specimens)
        runners = Runners(self.exchange, self.sessions, self.specimens)
        self.supervisor = Supervisor(
            store, self.signals, self.leases, self.sessions, runners, self.setup
        )
        self.paintings = Paintings(store, self.specimens)
        self.uploads = Uploads(store, self.specimens, self.paintings)
        self.predictions = Predictions(self.specimens, self.scorers)
        grounds = Grounds(self.setup, self.specimens, self.paintings, self.scorers)
        self.forecaster = Forecaster(store, self.setup, grounds)
        self.review = Review(store)
        self.steering = Steering(store, self.sessions, self.setup)
        self.pictures = Pictures(store, self.specimens, self.predictions)
        self.downloads = Downloads(store, self.jobs)
        self.localisations = Localisations(store, self.sessions)
        self.kspace = KspaceSessions(store)
        self.series = SeriesStore(store)
        self.designs = Designs(store, self.jobs)
        address = str(settings.webhook_url.get_secret_value()) if settings.webhook_url else None
        webhook = Webhook(store, address, settings.heartbeat_s)
        self._chores = [
            Chore("sweep", self.supervisor.sweep),
            Chore("trash", store.trash.empty),
            Chore("ballast", store.ballast.refill),
            Chore("watchdog", Watchdog(store, self.sessions).look, self.leases),
            Chore("webhook", webhook.deliver, self.leases),
        ]

    @contextmanager
    def running(self) -> Iterator[None]:
        """Migrate the store, and keep its sessions and jobs going until the block ends."""
        data_dir = self.store.location.data_dir
        self.store.prepare_folder()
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
            clear_scratch(data_dir)
            self.store.ballast.refill()
            self.store.db.shrink()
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

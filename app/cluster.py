"""Runs a scheduler or a worker until it is told to stop."""

import asyncio
import signal
import socket
from collections.abc import Coroutine
from contextlib import ExitStack, closing, suppress
from typing import Any

from app.settings import Settings
from services.core.errors import InvalidError, UnavailableError
from services.platform import logs
from services.platform.chores import Chore
from services.platform.jobs.capacity import Cluster
from services.platform.jobs.cluster import worker
from services.platform.jobs.cluster.pool import DaskPool
from services.platform.jobs.runner import Runner
from services.platform.storage.leases import Leases
from services.platform.storage.scratch import scratch
from services.platform.storage.store import Store
lazy from app.jobs import JOB_KINDS


def schedule(settings: Settings) -> None:
    logs.start(settings.log_level)
    _until_stopped(worker.schedule(_cluster(settings)))


def work(settings: Settings) -> None:
    logs.start(settings.log_level)
    cluster, store = _cluster(settings), Store(settings.location())
    if not store.db.is_shared:
        raise InvalidError("a worker needs the server's PostgreSQL in DWELLWISE_DATABASE_URL")
    if not any((slots := settings.capacity().slots).values()):
        raise InvalidError("with no long jobs and no short ones, a worker has nothing to do")
    store.prepare_folder()
    with ExitStack() as stack:
        stack.callback(store.db.close)
        store.db.migrate()
        store.seal()
        leases = Leases(store.db)
        for part in (leases, Chore("heartbeat", leases.beat)):
            part.start()
            stack.callback(part.stop)
        folder = stack.enter_context(scratch(store.location.data_dir))
        _until_stopped(worker.work(cluster, slots, Runner(store, leases, JOB_KINDS), folder))


def check_scheduler(settings: Settings) -> None:
    _slots(settings)


def check_worker(settings: Settings) -> None:
    if not any(slot["name"].startswith(f"{socket.gethostname()}/") for slot in _slots(settings)):
        raise UnavailableError("no worker of this machine has joined the scheduler")


def _slots(settings: Settings) -> list[dict[str, Any]]:
    with closing(DaskPool(_cluster(settings))) as pool:
        return pool.slots()


def _cluster(settings: Settings) -> Cluster:
    if (cluster := settings.capacity().cluster) is None:
        raise InvalidError("set DWELLWISE_SCHEDULER to HOST:PORT, and DWELLWISE_CLUSTER_SECRET")
    return cluster


def _until_stopped(main: Coroutine[None, None, None]) -> None:
    # On SIGINT, `asyncio.run` cancels its task.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    with suppress(KeyboardInterrupt):
        asyncio.run(main)

"""The scheduler's and the workers' side of the cluster."""

import asyncio
import logging
import socket
import uuid
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import cast

import dask.config
from distributed import Scheduler, Worker, get_worker
from distributed.comm.addressing import get_local_address_for

from services.platform.jobs.capacity import Cluster
from services.platform.jobs.cluster.security import security, unreachable
from services.platform.jobs.kinds import Lane
from services.platform.jobs.runner import Runner

JOINING_S = 10
NO_PAGES = "127.0.0.1:0"  # Dask always opens an HTTP port; with no routes, it serves nothing

CONFIG = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "5s",
    "distributed.scheduler.allowed-failures": 0,  # the queue retries, and counts how often
    "distributed.scheduler.worker-ttl": "15s",
}

log = logging.getLogger(__name__)


class _Slot(Worker):
    """Runs one job at a time, so that Dask's idle workers are exactly the free slots."""

    runner: Runner


def run_job(id: str) -> None:
    cast(_Slot, get_worker()).runner.run(id)


async def schedule(cluster: Cluster) -> None:
    with dask.config.set(CONFIG):
        async with Scheduler(
            host=f"tls://{cluster.address}",
            security=security(cluster.secret),
            dashboard=False,
            dashboard_address=NO_PAGES,
        ) as scheduler:
            await scheduler.finished()


async def work(cluster: Cluster, slots: Mapping[Lane, int], runner: Runner, folder: Path) -> None:
    """Until it is cancelled."""
    lanes = [lane for lane, count in slots.items() for _ in range(count)]
    with dask.config.set(CONFIG):
        tasks = [asyncio.create_task(_offer(cluster, lane, runner, folder)) for lane in lanes]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_EXCEPTION)
        finally:
            runner.stop()
            for task in tasks:
                task.cancel()
            endings = await asyncio.gather(*tasks, return_exceptions=True)
    raise next(each for each in endings if isinstance(each, Exception))


async def _offer(cluster: Cluster, lane: Lane, runner: Runner, folder: Path) -> None:
    """A job needs no scheduler once begun. Its slot joins the next one when the job is done."""
    address, keys = f"tls://{cluster.address}", security(cluster.secret)
    while True:
        thread = ThreadPoolExecutor(1, "job")
        slot = _Slot(
            address,
            host=get_local_address_for(address),  # left out, it listens on every interface
            security=keys,
            name=f"{socket.gethostname()}/{uuid.uuid4().hex}",
            death_timeout=JOINING_S,
            nthreads=1,
            executor=thread,
            resources={lane: 1},
            memory_limit=0,  # the work is in another process
            local_directory=str(folder),
            dashboard_address=NO_PAGES,
        )
        slot.runner = runner
        try:
            async with slot as joined:
                await joined.finished()
        except (RuntimeError, TimeoutError) as error:  # how Dask reports a failure to start
            log.warning("%s (%r)", unreachable(cluster), error.__cause__)
            await asyncio.sleep(1)
        finally:
            await asyncio.to_thread(thread.shutdown)

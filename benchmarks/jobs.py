"""What jobs cost a running acquisition, and how soon they start, stop and change hands.

    python -m benchmarks.jobs [--only pool|cluster|s3]

`cluster` needs PostgreSQL's programs, and `s3` needs SeaweedFS's `weed`, on the PATH.
"""

import argparse
import statistics
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import psutil

from dwellwise.wire.instruments import Capabilities
from harness.dask_cluster import DaskCluster
from harness.jobs import acquired, begin_export, client_of, ended, job, job_processes
from harness.postgres import Postgres
from harness.seaweed import Seaweed
from harness.servers import ServerProcess, eventually
from services.benchmark.play import play
from services.core.geometry import Rect
from services.imaging.setup import SYNTHETIC_SCORER
from services.simulators.tissue import SyntheticTissue

FRAME, SLICES, ROUNDS = Rect(0, 768, 0, 1024), 6, 3
LARGE = 2048, 2048, 32  # rows, columns and slices of the session that is exported
TISSUE = SyntheticTissue(5)
IMAGES = [TISSUE.window(n, FRAME) for n in range(SLICES)]
MASKS = [TISSUE.targets(n, FRAME) for n in range(SLICES)]
QUIET = {"DWELLWISE_LOG_LEVEL": "error"}


def row(case, figure):
    print(f"| {case} | {figure} |", flush=True)


@contextmanager
def timed(case):
    start = time.perf_counter()
    yield
    row(case, f"{time.perf_counter() - start:.1f} s")


@contextmanager
def serving(home, **variables):
    server = ServerProcess(home, **QUIET, **variables)
    server.start()
    try:
        with client_of(server) as client:
            acquire(client, 1)  # compiles the scorer
            yield server, client
    finally:
        server.kill()


def acquire(client, slices=SLICES):
    sem = Capabilities(height=FRAME.bottom, width=FRAME.b, masks=True, command_overhead_ms=50)
    return play(client, IMAGES[:slices], MASKS[:slices], sem, {"scorer": SYNTHETIC_SCORER}).figures


def acquisition(case, client):
    runs = [acquire(client) for _ in range(ROUNDS)]
    wait_s = statistics.median(each.wait_s_per_slice for each in runs)
    speedup = statistics.median(each.clock_speedup for each in runs)
    row(case, f"waits {wait_s:.2f} s a slice; clock speed-up {speedup:.2f}")


def begin_training(client):
    """Returns once it is taking steps."""
    specimen = client.upload_specimen("load", IMAGES[:3], MASKS[:3])
    id = client.connection.post("/scorers", {"name": "load", "specimen": specimen.id})["job"]["id"]
    eventually(lambda: job(client, id).progress > 0, 600)
    return id


def cancel(client, id):
    assert client.connection.post(f"/jobs/{id}/cancel")["state"] == "cancelled"


def pool(home):
    with serving(home) as (server, client):
        small, large = acquired(client, 768, 1024), acquired(client, *LARGE)
        acquisition("Acquisition alone", client)
        training = begin_training(client)
        acquisition("… beside a training", client)
        exports = [begin_export(client, large, "ome.zarr.zip") for _ in range(20)]
        acquisition("… beside a training and two exports at a time", client)
        for id in reversed(exports):
            if job(client, id).state != "finished":
                cancel(client, id)
        eventually(lambda: len(job_processes(server.process)) == 1)
        with timed("Export of one slice, during the training"):
            assert ended(client, begin_export(client, small)).state == "finished"
        with timed("From a cancel until the training's process is gone"):
            cancel(client, training)
            eventually(lambda: not job_processes(server.process))
        download(server, client, large)


def download(server, client, session):
    export = ended(client, begin_export(client, session))
    link = client.connection.get(f"/exports/{export.id}")["url"]
    process, start = psutil.Process(server.process.pid), time.perf_counter()
    before = process.memory_info().rss
    with httpx.stream("GET", server.url + link, trust_env=False) as reply:
        memory = [process.memory_info().rss for _ in reply.iter_raw(2**22)]
    megabytes, seconds = export.result["bytes"] / 1e6, time.perf_counter() - start
    growth = (max(memory) - before) / 1e6
    row(f"Download of {megabytes:.0f} MB", f"{seconds:.1f} s; the server grows by {growth:.0f} MB")


def cluster(home):
    with Postgres() as postgres:
        store = {"DWELLWISE_DATABASE_URL": postgres.new_database()}
        with (
            DaskCluster(home, **store) as dask,
            serving(home, **dask.variables) as (server, client),
        ):
            own = QUIET | {"DWELLWISE_DATA_DIR": str(server.data_dir)}
            workers = [dask.start_worker(**own) for _ in range(2)]
            training = begin_training(client)
            acquisition("On PostgreSQL, beside a training on a worker", client)
            with timed("From a worker's death until the other begins its job"):
                dask.kill(next(filter(job_processes, workers)))
                eventually(lambda: job(client, training).attempt == 2)
            cancel(client, training)
            acquisition("On PostgreSQL, alone", client)


def s3(home):
    with Seaweed() as store, serving(home, **store.new_bucket()) as (_, client):
        acquisition("With pixels in SeaweedFS, alone", client)


def main():
    parts = {part.__name__: part for part in (pool, cluster, s3)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    print("| Case | Measured |\n|---|---|")
    for name in [only] if only else parts:
        with tempfile.TemporaryDirectory() as home:
            parts[name](Path(home))


if __name__ == "__main__":
    main()

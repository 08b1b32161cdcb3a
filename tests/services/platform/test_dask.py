"""Two replicas, a scheduler and two workers on PostgreSQL, killed in turn."""

import signal
import socket
import ssl
import subprocess
from contextlib import ExitStack, suppress
from types import SimpleNamespace

import httpx
import psutil
import pytest

from harness.dask_cluster import DaskCluster
from harness.jobs import client_of, ended, held_export, job, job_processes
from harness.postgres import PROGRAMS, Postgres
from harness.servers import DWELLWISE, ServerProcess, environment, eventually

pytestmark = pytest.mark.skipif(not PROGRAMS, reason="PostgreSQL is not installed")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Each test leaves as many of each part running as it found."""
    home = tmp_path_factory.mktemp("site")
    with ExitStack() as stack:
        postgres = stack.enter_context(Postgres())
        store = {
            "DWELLWISE_DATABASE_URL": postgres.new_database(),
            "DWELLWISE_DATA_DIR": str(home / "data"),
            "DWELLWISE_SHORT_JOBS": "1",
        }
        cluster = stack.enter_context(DaskCluster(home, **store))
        workers = [cluster.start_worker() for _ in range(2)]
        servers = [ServerProcess(home, **cluster.variables) for _ in range(2)]
        for server in servers:
            server.start()
            stack.callback(server.kill)
        clients = [stack.enter_context(client_of(server)) for server in servers]
        yield SimpleNamespace(
            postgres=postgres, cluster=cluster, workers=workers, servers=servers, clients=clients
        )


def hold(site):
    """An export, its gate, and the worker that runs it."""
    id, gate = held_export(site.clients[0], site.servers[0].data_dir)
    [worker] = filter(job_processes, site.workers)
    assert not any(job_processes(server.process) for server in site.servers)
    return id, gate, worker


def outcome(site, id):
    done = ended(site.clients[1], id)
    eventually(lambda: not any(map(job_processes, site.workers)))
    return done.state, done.attempt


def command(site, *arguments, **variables):
    env = environment(site.cluster.home, **site.cluster.variables | variables)
    return subprocess.run([DWELLWISE, *arguments], env=env, capture_output=True, text=True)


@pytest.mark.parametrize(("ending", "code"), [(signal.SIGKILL, -9), (signal.SIGTERM, 0)])
def test_another_worker_takes_over_from_one_that_ends(site, ending, code):
    id, gate, worker = hold(site)

    worker.send_signal(ending)
    assert worker.wait(30) == code
    gate.wait_until_reader_is_gone()
    gate.wait_for_reader()
    gate.open()

    site.workers[site.workers.index(worker)] = site.cluster.start_worker()
    assert outcome(site, id) == ("finished", 2)


def test_a_job_goes_on_while_its_server_the_scheduler_and_the_database_restart(site):
    id, gate, _ = hold(site)

    site.servers[0].kill()
    site.cluster.kill(site.cluster.scheduler)
    site.postgres.kill()
    site.postgres.start()
    site.cluster.start_scheduler()
    site.servers[0].start()
    gate.open()

    assert outcome(site, id) == ("finished", 1)


def test_any_replica_cancels_a_job(site):
    id, gate, _ = hold(site)

    site.clients[1].connection.post(f"/jobs/{id}/cancel")

    gate.wait_until_reader_is_gone()
    assert outcome(site, id) == ("cancelled", 1)


def test_a_stalled_worker_that_wakes_up_drops_the_job(site):
    id, gate, worker = hold(site)
    [other], [stale] = set(site.workers) - {worker}, job_processes(worker)

    worker.send_signal(signal.SIGSTOP)
    try:
        eventually(lambda: job_processes(other))
    finally:
        worker.send_signal(signal.SIGCONT)

    stale.wait(30)
    assert job(site.clients[0], id).state == "running"
    gate.open()
    assert outcome(site, id) == ("finished", 2)


def test_only_the_secret_opens_the_cluster(site):
    wrong = {"DWELLWISE_CLUSTER_SECRET": "another secret, and long enough too"}
    refused = command(site, "scheduler", "--check", **wrong)
    assert refused.returncode == 1
    assert "DWELLWISE_CLUSTER_SECRET" in refused.stderr.splitlines()[-1]
    host, port = site.cluster.link["DWELLWISE_SCHEDULER"].split(":")
    trusting = ssl.create_default_context()
    trusting.check_hostname, trusting.verify_mode = False, ssl.CERT_NONE
    with (
        trusting.wrap_socket(socket.create_connection((host, port), 30)) as anonymous,
        suppress(ssl.SSLError, ConnectionError),
    ):
        assert anonymous.recv(1) == b""  # a member would be greeted

    statuses = set()
    for process in (site.cluster.scheduler, *site.workers):
        for each in psutil.Process(process.pid).net_connections():
            assert each.laddr.ip == "127.0.0.1"
            if each.status == "LISTEN":
                try:
                    page = f"http://127.0.0.1:{each.laddr.port}/health"
                    statuses.add(httpx.get(page, trust_env=False).status_code)
                except httpx.TransportError:
                    statuses.add("TLS only")
    assert statuses == {404, "TLS only"}


def test_a_worker_with_other_blobs_refuses_to_start(site, tmp_path):
    refused = command(site, "worker", DWELLWISE_DATA_DIR=str(tmp_path))
    assert refused.returncode == 1
    assert "this database's pixels are not in" in refused.stderr

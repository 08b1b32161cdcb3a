"""The facility's servers, as processes on loopback."""

import re
import subprocess
from contextlib import ExitStack
from pathlib import Path

import psutil

from harness.dask_cluster import DaskCluster
from harness.postgres import Postgres, free_port
from harness.servers import ServerProcess
from models.jobs import JobRow
from models.scorers import ScorerRow
from services.platform.storage.store import Location, Store

MANUAL = Path(__file__).parents[2] / "docs/scaling.md"
SCORER = "facility"


class OneMachine:
    """The default: one server on SQLite."""

    def __init__(self, home: Path, stack: ExitStack) -> None:
        self.replicas, self.database_url = [ServerProcess(home)], None
        self._start(stack)
        self.url = self.replicas[0].url

    def _start(self, stack: ExitStack) -> None:
        for replica in self.replicas:
            replica.start()
            stack.callback(replica.kill)

    def adopt(self, weights: bytes) -> None:
        """Spares the benchmark a training."""
        store = Store(Location(self.replicas[0].data_dir, self.database_url))
        owner = {"owner": "admin", "group": "default"}
        job = JobRow(kind="train", request={}, state="finished", **owner)
        blob = store.blobs.put("scorers", weights)
        with store.db.write() as db:
            db.add(ScorerRow(name=SCORER, kind="neural", job=job, blob=blob, **owner))
        store.db.close()

    def cpu_s(self) -> float:
        return sum(sum(psutil.Process(each.process.pid).cpu_times()[:2]) for each in self.replicas)


class Replicated(OneMachine):
    """nginx, two replicas, PostgreSQL, a scheduler and a worker, with blobs in a shared folder."""

    def __init__(self, home: Path, stack: ExitStack) -> None:
        self.postgres = stack.enter_context(Postgres())
        self.database_url = self.postgres.new_database()
        store = {"DWELLWISE_DATABASE_URL": self.database_url, "DWELLWISE_DATA_DIR": f"{home}/data"}
        self.cluster = stack.enter_context(DaskCluster(home, **store))
        self.replicas = [ServerProcess(home, **self.cluster.variables) for _ in range(2)]
        self._start(stack)
        self.worker = self.cluster.start_worker()
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        proxy = re.search(r"```nginx\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
        for number, replica in enumerate(self.replicas, 1):
            proxy = proxy.replace(f"10.0.0.{number}:8000", f"127.0.0.1:{replica.port}")
        proxy = proxy.replace("10.0.0.9:80", f"127.0.0.1:{port}")
        assert "10.0.0." not in proxy
        (home / "nginx.conf").write_text(
            "daemon off; master_process off; pid nginx.pid; events {} http { access_log off;"
            f"client_body_temp_path body; proxy_temp_path proxy; {proxy} }}"
        )
        nginx = subprocess.Popen(["nginx", "-p", home, "-c", "nginx.conf", "-e", "nginx.log"])
        stack.callback(nginx.wait)
        stack.callback(nginx.kill)

    def cpu_s(self) -> float:
        database = psutil.Process(self.postgres.process.pid)
        family = (database, *database.children())
        return super().cpu_s() + sum(sum(each.cpu_times()[:4]) for each in family)

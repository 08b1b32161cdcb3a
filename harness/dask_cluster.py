"""A scheduler and its workers as processes on loopback, which a test or a benchmark may kill."""

import subprocess
from contextlib import suppress

import psutil

from harness.postgres import free_port
from harness.servers import DWELLWISE, environment

SECRET = "a cluster secret of enough length"


class DaskCluster:
    """`variables` say where the store is. A server joins by taking `self.variables`."""

    def __init__(self, home, **variables):
        self.home, self.processes = home, []
        address = f"127.0.0.1:{free_port()}"
        self.link = {"DWELLWISE_SCHEDULER": address, "DWELLWISE_CLUSTER_SECRET": SECRET}
        self.variables = variables | self.link

    def __enter__(self):
        self.start_scheduler()
        return self

    def __exit__(self, *_):
        for process in list(self.processes):
            self.kill(process)

    def start_scheduler(self):
        self.scheduler = self._start("scheduler", self.link)

    def start_worker(self, **variables):
        return self._start("worker", self.variables | variables)

    def kill(self, process):
        """SIGKILL for it and its jobs, as when its machine dies."""
        family = psutil.Process(process.pid).children() if process.poll() is None else []
        process.kill()
        for child in family:
            with suppress(psutil.NoSuchProcess):
                child.kill()
        process.wait()
        self.processes.remove(process)

    def _start(self, command, variables):
        process = subprocess.Popen([DWELLWISE, command], env=environment(self.home, **variables))
        self.processes.append(process)
        return process

"""A private PostgreSQL server on loopback, which a test or a benchmark may kill."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import psutil
import psycopg

PASSWORD = "database-secret"
DEBIAN = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")))
PROGRAMS = shutil.which("initdb", path=os.pathsep.join([os.environ["PATH"], *DEBIAN]))
USER = "postgres" if hasattr(os, "geteuid") and os.geteuid() == 0 else None  # it refuses root


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Postgres:
    def __enter__(self):
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="postgres-")), free_port()
        (self.folder / "password").write_text(PASSWORD)
        if USER:
            shutil.chown(self.folder, USER)
        options = [
            "-U",
            "dwellwise",
            "-A",
            "scram-sha-256",
            "--pwfile",
            "password",
            "-E",
            "UTF8",
            "--no-sync",
        ]
        assert self._run("initdb", *options).wait() == 0
        self.start()
        return self

    def __exit__(self, *_):
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()
        shutil.rmtree(self.folder)

    def start(self):
        options = ["-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        self.process = self._run("postgres", *options)
        while True:
            try:
                return psycopg.connect(self._url("postgres")).close()
            except psycopg.OperationalError:
                assert self.process.poll() is None, (self.folder / "log").read_text()
                time.sleep(0.05)

    def kill(self):
        """SIGKILL for all of its processes."""
        self.process.send_signal(signal.SIGSTOP)
        children = psutil.Process(self.process.pid).children()
        for child in children:
            child.kill()
        self.process.kill()
        self.process.wait()
        psutil.wait_procs(children, timeout=1)

    def new_database(self):
        """Gives its URL."""
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def _url(self, name):
        return f"postgresql://dwellwise:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def _run(self, program, *options):
        command = [Path(PROGRAMS).with_name(program), "-D", "data", *options]
        with (self.folder / "log").open("a") as log:
            return subprocess.Popen(command, cwd=self.folder, user=USER, stdout=log, stderr=log)

"""Real jobs that a test can hold at a known point, at no cost in CPU."""

import os
import select
from contextlib import suppress

import numpy as np
import psutil

from dwellwise import Client
from dwellwise.wire.scorers import JobInfo
from harness.servers import KEY, eventually, external


def client_of(server):
    return Client(server.url, KEY)


def pixels(shape, slice):
    return np.random.default_rng(slice).normal(100, 10, shape).astype(np.float32)


def acquired(client, height=96, width=128, slices=1):
    instrument = external(height, width)
    session = client.create_session(policy="uniform", slices=slices, instrument=instrument)
    session.answer_all(lambda q: pixels((height, width), q.slice)[q.top : q.bottom, q.a : q.b])
    return session


def begin_export(client, session, format="ome.tif"):
    return client.connection.post(f"/sessions/{session.id}/exports", {"format": format})["id"]


def job(client, id):
    return JobInfo.model_validate(client.connection.get(f"/jobs/{id}"))


def ended(client, id):
    return eventually(lambda: (info := job(client, id)).state not in ("queued", "running") and info)


def job_processes(process):
    found = []
    for child in psutil.Process(process.pid).children():
        with suppress(psutil.NoSuchProcess):
            found += [child] * any("spawn_main" in word for word in child.cmdline())
    return found


class Gate:
    """Puts a named pipe in the place of one of a folder's blobs, so that its reader waits."""

    def __init__(self, folder):
        self.path = min(folder.rglob("*.zst"))
        self.content, self.pipe = self.path.read_bytes(), None
        self.path.unlink()
        os.mkfifo(self.path)

    def wait_for_reader(self):
        def connect():
            with suppress(OSError):  # while nobody reads
                return os.open(self.path, os.O_WRONLY | os.O_NONBLOCK)

        self.pipe = eventually(connect)

    def wait_until_reader_is_gone(self):
        assert self._is_abandoned(60_000), "the job's process lives on"
        os.close(self.pipe)

    def open(self):
        """The reader goes on, and later ones find the file."""
        eventually(lambda: not self._is_abandoned(0))
        self.path.with_suffix(".copy").write_bytes(self.content)
        self.path.with_suffix(".copy").replace(self.path)
        os.set_blocking(self.pipe, True)
        with os.fdopen(self.pipe, "wb") as pipe:
            pipe.write(self.content)

    def _is_abandoned(self, within_ms):
        poll = select.poll()
        poll.register(self.pipe, select.POLLERR)
        return bool(poll.poll(within_ms))


def held_export(client, data_dir):
    """An export that has begun, and waits for its gate."""
    session = acquired(client)
    gate = Gate(data_dir / "blobs/sessions" / session.id)
    id = begin_export(client, session)
    gate.wait_for_reader()
    return id, gate

"""A `dwellwise serve` process, and what is needed to talk to it."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
KEY = "test-key"
DWELLWISE = os.environ.get("TESTED_COMMAND") or str(Path(sys.executable).with_name("dwellwise"))


def environment(home, **variables):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("DWELLWISE_")}
    return inherited | {"HOME": str(home)} | variables


def external(height=96, width=128, **declared):
    return {"driver": "external", "height": height, "width": width} | declared


def eventually(look, seconds=150):
    """The first true value. Only a broken product comes near the deadline."""
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


class ServerProcess:
    """Keeps its port and its data folder across restarts."""

    def __init__(self, home, **variables):
        self.home, self.data_dir, self.port = home, home / "data", 0
        self.variables = {"DWELLWISE_API_KEY": KEY} | variables

    def start(self, *options):
        command = [DWELLWISE, "serve", "--data-dir", self.data_dir, "--port", str(self.port)]
        self.process = subprocess.Popen(
            [*command, *options],
            env=environment(self.home, **self.variables),
            stdout=subprocess.PIPE,
            text=True,
        )
        self.url, port = re.search(r"(http\S+:(\d+))", self.process.stdout.readline()).groups()
        self.port = int(port)

    def kill(self):
        self.process.kill()
        self.process.communicate()


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


def as_sent(session, record):
    """A stored answer in the form that a bridge sends."""
    pixels = session.stored_answer(record.id)
    return pixels if record.mask is None else pixels[record.lit()]

"""The server's time and memory as frames and stacks grow (Linux).

    python benchmarks/scale.py 1024x1024x8 8192x8192x2 16384x12288x1 256x256x2000

Each WIDTHxHEIGHTxSLICES runs on a fresh server, with a mask instrument that repeats one block of
synthetic tissue.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from dwellwise import Client
from dwellwise.wire.instruments import Noise
from services.core.geometry import Rect
from services.numerics.noise import noisy_mean
from services.simulators.tissue import SyntheticTissue

BLOCK = SyntheticTissue(0).window(0, Rect(0, 2048, 0, 2048))


def megabytes(pid: int, field: str) -> int:
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) // 1024


def measure(url: str, pid: int, width: int, height: int, slices: int) -> str:
    rng, busy_s, memory = np.random.default_rng(0), 0.0, {}

    def scan(question):
        nonlocal busy_s
        start = time.perf_counter()
        rows, columns = np.arange(question.top, question.bottom), np.arange(question.a, question.b)
        truth = BLOCK.take(rows, 0, mode="wrap").take(columns, 1, mode="wrap")
        pixels = noisy_mean(truth, question.scans, Noise(), rng) * question.lit()
        memory[question.slice] = megabytes(pid, "VmRSS")
        busy_s += time.perf_counter() - start
        return pixels

    with Client(url, "key") as client:
        instrument = {"driver": "external", "width": width, "height": height, "masks": True}
        session = client.create_session(
            scorer="builtin:synthetic", slices=slices, instrument=instrument
        )
        start, cpu_s = time.perf_counter(), cpu_seconds(pid)
        state = session.answer_all(scan).state
        waited_s, cpu_s = time.perf_counter() - start - busy_s, cpu_seconds(pid) - cpu_s
        session.scans(slices - 1)
        megapixels = width * height * slices / 1e6
        return (
            f"{state}, {session.info().usage.mean_scans:.0f} scans a pixel; per megapixel "
            f"{cpu_s / megapixels:.3f} CPU s and {waited_s / megapixels:.3f} s of waiting; "
            f"{memory[slices // 10]} MB a tenth of the way in, {memory[slices - 1]} MB at the end, "
            f"{megabytes(pid, 'VmHWM')} MB at most"
        )


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().split()[13:15]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def main(size: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        command = [Path(sys.executable).with_name("dwellwise"), "serve", "--port", "0"]
        environment = os.environ | {"DWELLWISE_API_KEY": "key", "DWELLWISE_DATA_DIR": folder}
        with subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, text=True
        ) as server:
            try:
                url = re.search(r"http\S+:\d+", server.stdout.readline())[0]
                print(size, measure(url, server.pid, *map(int, size.split("x"))), flush=True)
            finally:
                server.terminate()


if __name__ == "__main__":
    for size in sys.argv[1:]:
        main(size)

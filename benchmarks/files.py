"""Time reading, export and calibration on a small and a ten times larger input, beside a baseline.

python benchmarks/files.py read | export | calibrate [FAST SLOW]
"""

import os
import secrets
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import tifffile
from PIL import Image

from app.server import serving_in_background
from app.settings import Settings
from dwellwise import Client, Session
from services.calibration.fit import fit_noise, prediction_error
from services.calibration.pairs import Pairs
from services.files import open_stack
from services.numerics.noise import scan_sigma

FRAME = 768, 1024
RUNS = ((5, *FRAME), (50, *FRAME), (1, 3888, 5184), (1, 12_288, 16_384))

# The plain way to save a run: fetch each layer whole, and give it to NumPy.
PLAIN_EXPORT = """
import sys, numpy, dwellwise
session = dwellwise.Client().session(sys.argv[1])
for layer in ("image", "scans"):
    slices = [getattr(session, layer)(n) for n in range(session.info().slices)]
    numpy.save(sys.argv[2] + layer, numpy.stack(slices))
"""
# Linux counts a parent's peak memory towards its child's, so a small process stands between.
PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def pixels(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).integers(96, 160, shape, np.uint8)


def report(what: str, job: Callable[[], object]) -> None:
    """The best of three times, and the peak of Python's and NumPy's allocations in a fourth run."""
    times = []
    for _ in range(3):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    tracemalloc.start()
    job()
    print(f"{what:<58}{min(times):7.2f} s {tracemalloc.get_traced_memory()[1] / 1e6:6.0f} MB")
    tracemalloc.stop()


def read_through(path: Path) -> None:
    for _ in open_stack(path):
        pass


def with_pillow(folder: Path) -> list[np.ndarray]:
    return [np.asarray(Image.open(file)) for file in sorted(folder.iterdir())]


def read(scratch: Path) -> None:
    for slices in (20, 200):
        stack, folder = scratch / f"{slices}.tif", scratch / str(slices)
        tifffile.imwrite(stack, pixels(slices, *FRAME), compression="lzw")
        folder.mkdir()
        for index, plane in enumerate(pixels(slices, *FRAME)):
            Image.fromarray(plane).save(folder / f"{index}.png", compress_level=1)
        report(f"{slices} LZW pages, open_stack", partial(read_through, stack))
        report(f"{slices} LZW pages, tifffile.imread", partial(tifffile.imread, stack))
        report(f"{slices} PNG files, open_stack", partial(read_through, folder))
        report(f"{slices} PNG files, Pillow", partial(with_pillow, folder))
    tifffile.imwrite(large := scratch / "large.tif", pixels(12_288, 16_384))
    report("16384 × 12288, open_stack", partial(read_through, large))
    report("16384 × 12288, tifffile.imread", partial(tifffile.imread, large))


def acquire(client: Client, slices: int, height: int, width: int) -> Session:
    instrument = {"driver": "external", "height": height, "width": width}
    session = client.create_session(policy="uniform", slices=slices, instrument=instrument)
    session.answer_all(lambda question: pixels(*question.shape))
    return session


def export(scratch: Path) -> None:
    key, command = secrets.token_hex(), Path(sys.executable).with_name("dwellwise")
    settings = Settings(data_dir=scratch, host="127.0.0.1", port=0, api_key=key, database_url=None)
    with serving_in_background(settings) as url, Client(url, key) as client:
        environment = os.environ | {"DWELLWISE_URL": url, "DWELLWISE_API_KEY": key}
        for shape in RUNS:
            session = acquire(client, *shape)
            for what, arguments in {
                "OME-Zarr": [command, "export", session.id, "out.ome.zarr"],
                "OME-TIFF": [command, "export", session.id, "out.ome.tif"],
                "fetch and numpy.save": [sys.executable, "-c", PLAIN_EXPORT, session.id, "out"],
            }.items():
                with TemporaryDirectory(dir=scratch) as folder:
                    start, line = time.perf_counter(), [sys.executable, "-c", PEAK_MEMORY]
                    kib = subprocess.check_output(line + arguments, env=environment, cwd=folder)
                    seconds, megabytes = time.perf_counter() - start, int(kib) * 1024 / 1e6
                print(f"{f'{shape}, {what}':<58}{seconds:7.2f} s {megabytes:6.0f} MB", flush=True)


def subtract(pairs: Pairs) -> list[float]:
    """The plain estimate of noise: the spread of fast less slow, with no registration."""
    both = zip(pairs.fast, pairs.slow, strict=True)
    return [float(np.std(fast.astype(float) - slow)) for fast, slow in both]


def calibrate(scratch: Path, fast: str, slow: str) -> None:
    pairs = Pairs(Path(fast), Path(slow))
    curves = pairs.curves()
    print(pairs.calibrate(None, None).noise)
    for index, (curve, plain) in enumerate(zip(curves, subtract(pairs), strict=True)):
        noise = fit_noise(curves[:index] + curves[index + 1 :])
        by_level = np.abs(scan_sigma(curve.levels, noise) / curve.sigmas - 1)
        measured = np.sqrt(np.mean(curve.sigmas**2))
        print(
            f"pair {index} held out: σ {measured:.1f}, predicted "
            f"{prediction_error(noise, curve):+.1%}; by grey level, {by_level.mean():.1%} on "
            f"average and {by_level.max():.1%} at worst; fast less slow {plain / measured - 1:+.1%}"
        )
    for count in (1, 10):
        for name, stack in (("fast", pairs.fast), ("slow", pairs.slow)):
            np.save(scratch / name, [stack[index % len(stack)] for index in range(count)])
        copies = Pairs(scratch / "fast.npy", scratch / "slow.npy")
        report(f"{count} pairs, calibrate", partial(copies.calibrate, None, None))
        report(f"{count} pairs, fast less slow", partial(subtract, copies))


if __name__ == "__main__":
    parts = {"read": read, "export": export, "calibrate": calibrate}
    if len(sys.argv) < 2 or sys.argv[1] not in parts:
        sys.exit(__doc__)
    with TemporaryDirectory() as temporary:
        parts[sys.argv[1]](Path(temporary), *sys.argv[2:])

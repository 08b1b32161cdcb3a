"""A present-day microscope in real time, behind the real bridge, against a running server.

    python -m benchmarks.realtime STACK SCORER [--only TEXT] [--slices 20] [--steady]

STACK holds images/ and masks/. The clock is the wall clock, without the cuts.
"""

import argparse
import math
import tempfile
import threading
import time
import uuid
from contextlib import closing
from pathlib import Path

import numpy as np
from scipy import ndimage

from benchmarks.scorers import load
from dwellwise import Capabilities, Client, Scan
from dwellwise.bridge import Bridge
from dwellwise.hardware import Hardware
from dwellwise.outbox import DiskOutbox
from dwellwise.wire.instruments import Noise
from harness.servers import eventually
from services.core.geometry import Rect
from services.numerics.noise import scan_sigma
from services.numerics.quality import Judge

FRAME, FULL, CUT_S = (3072, 4096), 80, 1.0
NOISE = Noise(slope=0.5 * (FULL / 600) ** 0.5, intercept=52 * (FULL / 600) ** 0.5)
SETTLING_S, LAG_PX, LAGGING_NS = 2e-6, 0.9, 50
DRIFT_PX, DRIFT_PX_S = 3, 0.7
PROFILES = {
    "masks, 20 ms": (True, 20),
    "masks, 800 ms": (True, 800),
    "rectangles, 50 ms": (False, 50),
    "rectangles, 800 ms": (False, 800),
}


def mirrored(plane: np.ndarray) -> np.ndarray:
    """Out to the frame, and as far beyond it as the drift reaches."""
    plane = plane[: FRAME[0], : FRAME[1]]
    spare = [
        (DRIFT_PX, DRIFT_PX + want - have) for want, have in zip(FRAME, plane.shape, strict=True)
    ]
    return np.pad(plane, spare, "symmetric")


class Sem:
    """It does not declare its settling, as few adapters would."""

    def __init__(self, images: np.ndarray, masks: bool, overhead_ms: float, drifts: bool) -> None:
        self.capabilities = Capabilities(
            height=FRAME[0],
            width=FRAME[1],
            scan_time_ns=25,
            command_overhead_ms=overhead_ms,
            masks=masks,
            detector_range=(0, 255),
            drift_px=DRIFT_PX * drifts,
        )
        self._images, self._rng = images, np.random.default_rng(0)
        self._grain = self._rng.standard_normal(2 * math.prod(FRAME), np.float32)
        self.landed: dict[int, Rect] = {}
        """Where on the mirrored slice each question fell."""
        self.busy_s = self.idle_s = 0.0
        self._free_at: float | None = None
        self._lay_bare(0)

    def _lay_bare(self, slice: int) -> None:
        self._face = mirrored(self._images[slice]).astype(np.float32)
        self._lagged = ndimage.gaussian_filter1d(self._face, LAG_PX)
        heading = np.exp(2j * np.pi * self._rng.random()) * bool(self.capabilities.drift_px)
        self._speed = DRIFT_PX_S * np.array([heading.real, heading.imag])
        self._bared_at_s = self.busy_s

    def scan(self, scan: Scan) -> np.ndarray:
        began, scans = self._wake(), scan.question.scans
        drift = np.rint(self._speed * (self.busy_s - self._bared_at_s)).clip(-DRIFT_PX, DRIFT_PX)
        place = Rect.of(scan).moved(*(drift.astype(int) + DRIFT_PX).tolist())
        self.landed[scan.question.id], lit = place, ... if scan.mask is None else scan.mask
        truth = (self._lagged if scan.dwell_ns <= LAGGING_NS else self._face)[place.area][lit]
        start = self._rng.integers(truth.size)
        grain = self._grain[start:][: truth.size].reshape(truth.shape)
        pixels = np.zeros(scan.shape, np.uint8)
        pixels[lit] = (truth + scan_sigma(truth, NOISE) * grain / scans**0.5 + 0.5).clip(0, 255)
        work = self.capabilities.work(scan.shape, scans, scan.mask)
        self.busy_s += (takes_s := self.capabilities.seconds(*work) + work.lines * SETTLING_S)
        self._sleep_until(began + takes_s)
        return pixels

    def advance(self, slice: int) -> None:
        began = self._wake()
        self._lay_bare(slice)
        self._sleep_until(began + CUT_S)

    def blank(self) -> None:
        """Simulated tissue takes no harm."""

    def close(self) -> None:
        """It holds nothing."""

    def _wake(self) -> float:
        now = time.perf_counter()
        self.idle_s += now - (self._free_at or now)
        return now

    def _sleep_until(self, end: float) -> None:
        time.sleep(max(end - time.perf_counter(), 0))
        self._free_at = time.perf_counter()


def measure(client: Client, scorer: str, sem: Sem, images: np.ndarray, masks: np.ndarray) -> str:
    name, stop = f"benchmark-{uuid.uuid4().hex[:8]}", threading.Event()
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(DiskOutbox(Path(folder))) as outbox,
        Client() as own,
        Hardware(lambda: sem) as hardware,
    ):
        bridge = threading.Thread(target=Bridge(own.connection, name, hardware, outbox, stop).run)
        bridge.start()
        try:
            eventually(lambda: name in [each.name for each in client.instruments()])
            instrument = {"driver": "bridge", "name": name}
            session = client.create_session(
                instrument=instrument, scorer=scorer, slices=len(images), full_scans=FULL
            )
            while (info := session.info()).state == "running":
                time.sleep(1)
        finally:
            stop.set()
            bridge.join()
    if info.state != "finished":
        raise SystemExit(f"session {session.id} is {info.state}: {info.reason}")

    judge = Judge(sem.capabilities, FULL, NOISE)
    for slice, planes in enumerate(zip(images, masks, strict=True)):
        # A stored pixel should show the tissue that its first scan met.
        face, labels = map(mirrored, planes)
        truth, target = np.zeros(FRAME, face.dtype), np.zeros(FRAME, bool)
        for question in reversed(list(session.history(slice))):
            aim, met = Rect.of(question).area, sem.landed[question.id].area
            for seen, real in ((truth, face), (target, labels)):
                np.copyto(seen[aim], real[met], where=question.lit())
        judge.add(truth, target, session.image(slice), session.scans(slice))
    session.delete()
    f, taken_s = judge.figures(len(sem.landed)), sem.busy_s + sem.idle_s
    uniform_s = sem.capabilities.seconds(f.equivalent_scans * math.prod(FRAME), 1)
    uniform_s = len(images) * (uniform_s + FRAME[0] * SETTLING_S)
    return (
        f"{uniform_s / taken_s:.2f} | {f.beam_speedup:.2f} | {sem.idle_s / taken_s:.0%} "
        f"| {f.equivalent_scans / FULL:.1%} | {f.coverage:.1%} | {f.questions_per_slice:.1f} "
        f"| {'yes' if f.quality else 'no'}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stack", type=Path)
    parser.add_argument("scorer")
    parser.add_argument("--only", default="", help="run the profiles whose name holds this text")
    parser.add_argument("--slices", type=int, default=20)
    parser.add_argument("--steady", action="store_true", help="no drift, and none declared")
    options = parser.parse_args()
    images, masks = (each[: options.slices] for each in load(options.stack))
    print("| Instrument | Clock | Beam | Idle | Equivalent dose | Coverage | Commands | Quality |")
    with Client() as client:
        for name, profile in PROFILES.items():
            if options.only in name:
                sem = Sem(images, *profile, not options.steady)
                figures = measure(client, options.scorer, sem, images, masks)
                print(f"| {name} | {figures} |", flush=True)


if __name__ == "__main__":
    main()

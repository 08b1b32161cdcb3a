"""Bridged instruments that take as long as they declare, and keep their own records."""

import threading
import time
import zlib

import numpy as np

from dwellwise import Capabilities, Client, Scan, npy
from dwellwise.bridge import Bridge
from dwellwise.hardware import Hardware
from dwellwise.outbox import Outbox, Outcome
from dwellwise.wire.instruments import Noise
from harness.servers import as_sent
from services.core.geometry import Rect
from services.numerics.noise import scan_sigma
from services.numerics.quality import Figures, Judge

# Drawing noise anew for each scan would take half a core from the servers.
GRAIN = np.random.default_rng(0).standard_normal(2**23, np.float32)


class Block:
    """Shows what the knife has really laid bare. The stack is run through there and back."""

    def __init__(self, images: np.ndarray, start: int, masks: bool, cut_s: float) -> None:
        height, width = images.shape[1:]
        self.capabilities = Capabilities(height=height, width=width, masks=masks)
        self._images, self._start, self._rng = images, start, np.random.default_rng(start)
        self.cut_s = cut_s
        self.fired: list[int] = []
        self.cuts: list[tuple[int, float]] = []
        """Each slice that was laid bare, and when."""
        self.busy_s = [0.0]
        """Scanning, on each slice."""

    def index(self, slice: int) -> int:
        last = len(self._images) - 1
        return last - abs((self._start + slice) % (2 * last) - last)

    def scan(self, scan: Scan) -> np.ndarray:
        began, scans = time.monotonic(), scan.question.scans
        self.fired.append(scan.question.id)
        truth = self._images[self.index(len(self.cuts))][Rect.of(scan).area]
        at = self._rng.integers(GRAIN.size - truth.size)
        grain = GRAIN[at : at + truth.size].reshape(truth.shape)
        pixels = truth + scan_sigma(truth, Noise()) * grain * np.float32(scans**-0.5)
        lit = truth.size
        if scan.mask is not None:
            pixels, lit = pixels * scan.mask, np.count_nonzero(scan.mask)
        self.busy_s[-1] += (takes_s := self.capabilities.seconds(lit * scans, 1))
        time.sleep(max(began + takes_s - time.monotonic(), 0))
        return pixels

    def advance(self, slice: int) -> None:
        time.sleep(self.cut_s)
        self.cuts.append((slice, time.monotonic()))
        self.busy_s.append(0.0)

    def blank(self) -> None:
        """Simulated tissue takes no harm."""

    def close(self) -> None:
        """It holds nothing."""


class Receipts(Outbox):
    def __init__(self, claimant: str) -> None:
        super().__init__(claimant)
        self.acknowledged: dict[int, int] = {}

    def clear(self, outcome: Outcome) -> None:
        if outcome.answer:
            self.acknowledged[outcome.number] = zlib.crc32(outcome.answer)
        super().clear(outcome)


class Microscope:
    def __init__(self, client: Client, url: str, name: str, block: Block, scorer: str) -> None:
        self.block, self._receipts, self._stop = block, Receipts(name), threading.Event()
        key = client.create_key(name, "instrument").key
        self._thread = threading.Thread(target=self._bridge, args=(url, key, name), daemon=True)
        self._thread.start()
        while name not in [each["name"] for each in client.connection.get("/instruments")]:
            time.sleep(0.1)
        instrument = {"driver": "bridge", "name": name}
        self.session = client.create_session(
            scorer=scorer, slices=1000, full_scans=600, instrument=instrument
        )

    def _bridge(self, url: str, key: str, name: str) -> None:
        with Client(url, key) as client, Hardware(lambda: self.block) as hardware:
            Bridge(client.connection, name, hardware, self._receipts, self._stop).run()

    def stop(self) -> None:
        self._stop.set()
        self._thread.join()

    def slices_between(self, since: float, until: float) -> range:
        bared = [slice for slice, at in self.block.cuts if since <= at <= until]
        return range(bared[0], bared[-1])

    def duty(self, slices: range) -> float:
        """The share of the time between cuts in which it scanned. Clock speed-up goes with it."""
        cut_at = dict(self.block.cuts)
        busy_s = sum(self.block.busy_s[slice] for slice in slices)
        taken_s = cut_at[slices.stop] - cut_at[slices.start]
        return busy_s / (taken_s - len(slices) * self.block.cut_s)

    def faults(self) -> dict[str, int]:
        session, cuts = self.session, [slice for slice, _ in self.block.cuts]

        def stored(id: int) -> int:
            return zlib.crc32(npy.dumps(as_sent(session, records[id])))

        records = {record.id: record for record in session.history()}
        acknowledged = self._receipts.acknowledged
        return {
            "answers": len(acknowledged),
            "answers lost": sum(stored(id) != digest for id, digest in acknowledged.items()),
            "questions fired twice": len(self.block.fired) - len(set(self.block.fired)),
            "cuts": len(cuts),
            "cuts out of turn": sum(slice != due for due, slice in enumerate(cuts, 1)),
            "sessions not running": session.info().state != "running",
        }

    def judge(self, images: np.ndarray, masks: np.ndarray, slices: range) -> Figures:
        judge, questions = Judge(self.block.capabilities, 600, Noise()), 0
        for slice in slices:
            at, session = self.block.index(slice), self.session
            judge.add(images[at], masks[at], session.image(slice), session.scans(slice))
            questions += len(list(session.history(slice)))
        busy_s = sum(self.block.busy_s[slice] for slice in slices)
        return judge.figures(questions, busy_s / self.duty(slices) - busy_s)

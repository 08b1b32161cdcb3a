"""Each vendor's limits, and a simulator that is driven within them as a bridge would drive it."""

import time
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from dwellwise import Client, Scan, Session
from dwellwise.driver import Driver, DriverSettings
from dwellwise.hardware import Hardware
from dwellwise.outbox import Outbox
from dwellwise.wire.instruments import External, Noise, Simulated
from services.core.geometry import Rect
from services.numerics.quality import Judge
from services.simulators.sem import Simulator
from services.simulators.tissue import StackTissue, SyntheticTissue

EIGHT_BIT = {"detector_range": (0, 255)}
THERMO = EIGHT_BIT | {"integration": (2, 512), "masks": False}
# The others' overhead is an assumed 50 ms. This is what SBEMimage allows for each Zeiss frame.
ZEISS = EIGHT_BIT | {
    "masks": False,
    "dwells_ns": [50 * 2**doublings for doublings in range(12)],
    "command_overhead_ms": 800,
}
CASES: dict[str, dict[str, Any]] = {
    "thermo": THERMO,
    "thermo-masks": THERMO | {"masks": True},
    "tescan": EIGHT_BIT | {"masks": False},
    "zeiss": ZEISS | {"integration": (2, 256)},
    "zeiss-dwell-only": ZEISS,
    "thermo-drift": THERMO | {"drift_px": 5},
    "thermo-masks-drift": THERMO | {"masks": True, "drift_px": 5},
}


class Timed(Simulator):
    busy_s = 0.0

    def scan(self, scan: Scan) -> np.ndarray:
        start = time.perf_counter()
        pixels = super().scan(scan)
        self.busy_s += time.perf_counter() - start
        return pixels


def measure(
    client: Client,
    images: Sequence[np.ndarray],
    masks: Sequence[np.ndarray],
    scorer: str,
    limits: dict[str, Any],
) -> dict[str, Any]:
    height, width = images[0].shape
    declared = Simulated(height=height, width=width, **limits)
    sem, instrument = Timed(declared, StackTissue(images)), External(**dict(declared.declared()))
    session = client.create_session(instrument=instrument, scorer=scorer, slices=len(images))
    settings = session.info().settings
    stated = DriverSettings.model_validate(settings)
    with Hardware(lambda: sem) as hardware:
        driver = Driver(
            hardware, Outbox("benchmark"), partial(Session, client.connection), lambda: False
        )
        start = time.perf_counter()
        while (batch := driver.step(session.id, stated, wait_s=10)).state == "running":
            pass
        waited_s = time.perf_counter() - start - sem.busy_s
    if batch.state != "finished":
        raise SystemExit(f"session {session.id} is {batch.state}: {batch.reason}")

    judge, most_scans = Judge(declared, settings["full_scans"], Noise()), 0
    for index in range(len(images)):
        # The stored image lies where its survey landed, so the truth is moved there too.
        down, right = sem.drift(next(session.history(index)))
        rows, columns = np.arange(height) + down, np.arange(width) + right
        seen = np.ix_(rows.clip(0, height - 1), columns.clip(0, width - 1))
        scans = session.scans(index)
        judge.add(images[index][seen], masks[index][seen] > 0, session.image(index), scans)
        most_scans = max(most_scans, int(scans.max()))
    usage = session.info().usage
    assert usage
    figures = asdict(judge.figures(usage.questions, waited_s))
    return figures | {"most_scans": most_scans, "rejected_frames": usage.lost_exposures}


def synthetic(slices: int, frame: Rect) -> tuple[list[np.ndarray], list[np.ndarray]]:
    tissue = SyntheticTissue(0)
    planes = [(tissue.window(z, frame), tissue.targets(z, frame)) for z in range(slices)]
    return [image for image, _ in planes], [mask for _, mask in planes]

"""Speed and quality within each vendor's limits, on clipped 8-bit output, and the cost of drift.

    python -m benchmarks.vendors                             # synthetic tissue
    python -m benchmarks.vendors IMAGES MASKS --scorer NAME  # a labelled 8-bit stack

It needs a running server, found as the other commands find it. The simulator is driven as a bridge
drives a microscope, with the handshake and the frame checks, and the stored image is judged.
"""

import argparse
import json
import time
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from dwellwise import Client, Scan, Session
from dwellwise.driver import Driver, Orders
from dwellwise.hardware import Hardware
from dwellwise.outbox import Outbox
from dwellwise.wire.instruments import External, Noise, Simulated
from services.acquisition.setup import SYNTHETIC_SCORER
from services.files import open_labelled
from services.geometry import Rect
from services.instruments.simulator import Simulator
from services.instruments.tissue import StackTissue, SyntheticTissue
from services.quality import Judge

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
    orders = Orders.model_validate(settings)
    with Hardware(lambda: sem) as hardware:
        driver = Driver(
            hardware, Outbox("benchmark"), partial(Session, client.connection), lambda: False
        )
        start = time.perf_counter()
        while (batch := driver.step(session.id, orders, wait_s=10)).state == "running":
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("stack", type=Path, nargs="*", metavar="IMAGES MASKS")
    parser.add_argument("--scorer", default=SYNTHETIC_SCORER)
    parser.add_argument("--slices", type=int, help="default: all of a stack, or 8 synthetic ones")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    arguments = parser.parse_args()
    if not arguments.stack:
        images, masks = synthetic(arguments.slices or 8, Rect(0, 768, 0, 1024))
    elif len(arguments.stack) != 2 or arguments.scorer == SYNTHETIC_SCORER:
        parser.error("a stack needs IMAGES, MASKS and a --scorer that was trained on such tissue")
    else:
        labelled = open_labelled(*arguments.stack)
        wanted = range(len(labelled.images))[: arguments.slices]
        images, masks = ([each[z] for z in wanted] for each in (labelled.images, labelled.masks))
        if images[0].dtype != np.uint8:
            parser.error("the noise model is for 8-bit images")
    errors = {}
    with Client() as client:
        for case in arguments.cases:
            result = measure(client, images, masks, arguments.scorer, CASES[case])
            errors[case] = result["target_error"]
            if case.endswith("-drift") and (still := errors.get(case.removesuffix("-drift"))):
                result["error_growth"] = errors[case] / still - 1
            rounded = {k: round(v, 4) if isinstance(v, float) else v for k, v in result.items()}
            print(json.dumps({"case": case} | rounded), flush=True)


if __name__ == "__main__":
    main()

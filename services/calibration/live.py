"""Calibration of a connected instrument, on the middle of whatever lies under its beam."""

import time
from collections.abc import Callable

import numpy as np

from dwellwise.hardware import Hardware
from dwellwise.instrument import Scan
from dwellwise.wire.instruments import Capabilities
from services.calibration.fit import MOST_CLIPPED, noise_curve, summarise
from services.calibration.residuals import at_extremes, residuals
from services.calibration.result import Calibration
from services.core.geometry import Rect

FIELD_SIDE = 512
FAST_SCANS = (1, 4, 16, 64)  # tried in turn, until the noise fits within the detector's range
SLOW_FACTOR, FEWEST_SLOW_SCANS = 32, 256
TIMED_COMMANDS, TIMED_SIDES = 15, (32, 64)

type Clock = Callable[[], float]


def calibrate_live(hardware: Hardware, clock: Clock = time.perf_counter) -> Calibration:
    """Blanks the beam and closes the adapter, however it ends."""
    with hardware:
        declared = hardware.capabilities
        field = _middle(declared, FIELD_SIDE)
        for wanted in FAST_SCANS:
            scans = declared.split_scans(wanted)[0]
            fast = _scan(hardware, field, scans)
            if at_extremes(fast).mean() <= MOST_CLIPPED / 2:
                break
        commands = declared.split_scans(max(SLOW_FACTOR * scans, FEWEST_SLOW_SCANS))
        slow = np.zeros(field.shape)
        for each in commands:
            slow += _scan(hardware, field, each) * (each / sum(commands))
        overhead_ms = _overhead_ms(hardware, clock)
    curve = noise_curve(residuals(fast, slow), scans)
    calibration = summarise([curve], fast.dtype, declared.scan_time_ns)
    return calibration.model_copy(update={"command_overhead_ms": overhead_ms})


def _overhead_ms(hardware: Hardware, clock: Clock) -> float:
    """The median time of a small command beyond its beam time."""
    declared, spare_s = hardware.capabilities, []
    for command in range(TIMED_COMMANDS):
        # The area changes each time, as in a run: setting it is much of a command's cost.
        rect = _middle(declared, TIMED_SIDES[command % len(TIMED_SIDES)])
        start = clock()
        _scan(hardware, rect, 1)
        spare_s.append(clock() - start - declared.seconds(rect.pixels, 0))
    return max(float(np.median(spare_s)) * 1e3, 0)


def _scan(hardware: Hardware, rect: Rect, scans: int) -> np.ndarray:
    return hardware.scan(Scan(*rect, *hardware.capabilities.exposure(scans)))


def _middle(declared: Capabilities, side: int) -> Rect:
    """At least `side` a side where the frame allows, with its edges on the declared grid."""

    def edges(length: int) -> tuple[int, int]:
        grid = declared.alignment
        start = max(length - side, 0) // 2 // grid * grid
        return start, min(start + side + -side % grid, length)

    return Rect(*edges(declared.height), *edges(declared.width))

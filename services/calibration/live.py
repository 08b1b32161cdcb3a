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
TIMED_PAIRS, TIMED_LENGTH, TIMED_WIDTH = 9, 4096, 32

type Clock = Callable[[], float]


def calibrate_live(hardware: Hardware, clock: Clock = time.perf_counter) -> Calibration:
    """Blanks the beam and closes the adapter, however it ends."""
    with hardware:
        declared = hardware.capabilities
        field = _middle(declared, FIELD_SIDE, FIELD_SIDE)
        for wanted in FAST_SCANS:
            scans = declared.split_scans(wanted)[0]
            fast = _scan(hardware, field, scans)
            if at_extremes(fast).mean() <= MOST_CLIPPED / 2:
                break
        commands = declared.split_scans(max(SLOW_FACTOR * scans, FEWEST_SLOW_SCANS))
        slow = np.zeros(field.shape)
        for each in commands:
            slow += _scan(hardware, field, each) * (each / sum(commands))
        command_s, line_s = _overheads_s(hardware, clock)
    curve = noise_curve(residuals(fast, slow), scans)
    calibration = summarise([curve], fast.dtype, declared.scan_time_ns)
    costs = {"command_overhead_ms": command_s * 1e3, "line_overhead_us": line_s * 1e6}
    return calibration.model_copy(update=costs)


def _overheads_s(hardware: Hardware, clock: Clock) -> tuple[float, float]:
    """A command's time beyond its beam time, and a line's.

    A tall strip and a wide one have about as many pixels to send, and differ in their lines.
    """
    declared = hardware.capabilities
    length = min(TIMED_LENGTH, declared.height, declared.width)
    tall, wide = _middle(declared, length, TIMED_WIDTH), _middle(declared, TIMED_WIDTH, length)

    def spare_s(rect: Rect) -> float:
        start = clock()
        _scan(hardware, rect, 1)
        return clock() - start - declared.seconds(rect.pixels, 0)

    # The area changes each time, as in a run: setting it is much of a command's cost.
    tall_s, wide_s = np.median([(spare_s(tall), spare_s(wide)) for _ in range(TIMED_PAIRS)], 0)
    more_lines = tall.shape[0] - wide.shape[0]
    line_s = max(float(tall_s - wide_s) / more_lines, 0) if more_lines else 0.0
    return max(float(wide_s) - wide.shape[0] * line_s, 0), line_s


def _scan(hardware: Hardware, rect: Rect, scans: int) -> np.ndarray:
    return hardware.scan(Scan(*rect, *hardware.capabilities.exposure(scans)))


def _middle(declared: Capabilities, rows: int, columns: int) -> Rect:
    """At least so large where the frame allows, with its edges on the declared grid."""

    def edges(length: int, side: int) -> tuple[int, int]:
        grid = declared.alignment
        start = max(length - side, 0) // 2 // grid * grid
        return start, min(start + side + -side % grid, length)

    return Rect(*edges(declared.height, rows), *edges(declared.width, columns))

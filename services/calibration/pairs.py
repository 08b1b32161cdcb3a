"""Calibration from saved images: a fast and a slow scan of each field."""

from pathlib import Path

from services.calibration.fit import Curve, noise_curve, summarise
from services.calibration.residuals import residuals
from services.calibration.result import Calibration
from services.core.errors import InvalidError
from services.files.pairs import pair_planes
from services.files.planes import blaming
from services.files.stack import Stack, grey_stack

LEAST_DWELL_RATIO = 10  # the slow scan's own noise then adds at most 5% to σ


class Pairs:
    """`fast[i]` and `slow[i]` show the same field."""

    def __init__(self, fast: Path, slow: Path, data_bar: int | None = None) -> None:
        paired = pair_planes(fast, slow)
        self.fast = grey_stack(fast, paired.firsts, data_bar)
        self.slow = grey_stack(slow, paired.seconds, data_bar)
        for note in paired.notes:
            self.slow.note(note)

    def calibrate(self, scan_time_ns: float | None, fast_dwell_ns: float | None) -> Calibration:
        """One scan lasts `scan_time_ns`; by default, as long as the fast images' dwell."""
        dwell_ns, slow_ns = fast_dwell_ns or _dwell_ns(self.fast), _dwell_ns(self.slow)
        if dwell_ns and slow_ns and slow_ns < LEAST_DWELL_RATIO * dwell_ns:
            raise InvalidError(
                f"{self.slow.path} dwells {slow_ns:g} ns and {self.fast.path} {dwell_ns:g} ns; "
                f"the slow scan must dwell at least {LEAST_DWELL_RATIO} times as long as the fast"
            )
        if scan_time_ns and not dwell_ns:
            raise InvalidError(f"{self.fast.path} gives no dwell time; pass --fast-dwell-ns")
        scans = dwell_ns / scan_time_ns if dwell_ns and scan_time_ns else 1
        return summarise(self.curves(scans), self.fast.planes[0].dtype, scan_time_ns or dwell_ns)

    def curves(self, scans: float = 1) -> list[Curve]:
        curves = []
        for plane, fast, slow in zip(self.fast.planes, self.fast, self.slow, strict=True):
            with blaming(plane.file):
                curves.append(noise_curve(residuals(fast, slow), scans))
        return curves


def _dwell_ns(stack: Stack) -> float | None:
    dwells = {plane.header.dwell_ns for plane in stack.planes}
    if len(known := sorted(dwell for dwell in dwells if dwell)) > 1:
        raise InvalidError(f"{stack.path} mixes dwell times of {known} ns; calibrate one at a time")
    return dwells.pop() if len(dwells) == 1 else None

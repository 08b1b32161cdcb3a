"""From a number of scans to the dwell time and frame count that an instrument can give."""

import math
from functools import lru_cache
from typing import NamedTuple


class Exposure(NamedTuple):
    """dwell_ns × frames = scans × scan_time_ns."""

    dwell_ns: float
    frames: int


class Limits(NamedTuple):
    """The fields of `Capabilities` that limit one command."""

    scan_time_ns: float
    dwells_ns: tuple[float, ...] | None
    max_dwell_ns: float | None
    integration: tuple[int, int] | None

    def split(self, scans: int) -> list[int]:
        commands = []
        while scans > 0:
            commands.append(math.prod(_most(self, scans)))
            scans -= commands[-1]
        return commands

    def exposure(self, scans: int) -> Exposure:
        per_frame, frames = _most(self, scans)
        if per_frame * frames != scans:
            raise ValueError(f"no dwell time and frame count on offer give {scans} scans")
        return Exposure(per_frame * self.scan_time_ns, frames)


@lru_cache(maxsize=4096)
def _most(limits: Limits, scans: int) -> tuple[int, int]:
    """The scans per frame, and the frames, of the largest command that stays within `scans`.

    Of equal ones the longest dwell wins: each further frame adds flyback time.
    """
    unit_ns, dwells_ns, max_dwell_ns, integration = limits
    # The allowance keeps a quotient such as 0.3 / 0.1 from rounding down.
    longest = int(min((max_dwell_ns or math.inf) / unit_ns + 1e-9, scans))
    if dwells_ns is None and longest == scans:
        return scans, 1
    multiples = range(1, longest + 1)
    offered = [round(dwell / unit_ns) for dwell in dwells_ns] if dwells_ns else multiples
    fewest, most = integration or (1, 1)
    commands = [
        (per_frame, frames if (frames := min(scans // per_frame, most)) >= fewest else 1)
        for per_frame in offered
        if per_frame <= longest
    ]
    return max(commands, key=lambda command: (math.prod(command), command[0]))

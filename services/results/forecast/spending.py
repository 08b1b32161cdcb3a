"""What one slice of one field takes."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from dwellwise.wire.instruments import Capabilities
from services.core.geometry import Rect
from services.numerics.policies.sparse.policy import SparsePolicy


class Spending(NamedTuple):
    pixel_scans: float = 0
    commands: float = 0
    lines: float = 0
    lit_pixels: float = 0
    """Summed over the answers."""
    kept_bytes: float = 0
    """Of masks and posteriors."""
    waiting_s: float = 0

    def scanning_s(self, instrument: Capabilities) -> float:
        return instrument.seconds(self.pixel_scans, self.commands, self.lines)


def weighted_sum(parts: Iterable[tuple[float, Spending]]) -> Spending:
    weights, spendings = zip(*parts, strict=True)
    return Spending(*(np.array(weights) @ np.array(spendings, float)).tolist())


def full_dose(instrument: Capabilities, sectors: Sequence[Rect], scans: int) -> Spending:
    works = ((instrument.work(sector.shape, scans), sector.pixels) for sector in sectors)
    return weighted_sum((1, Spending(*work, work.commands * pixels)) for work, pixels in works)


def sparse(instrument: Capabilities, policy: SparsePolicy, scans: int) -> Spending:
    """Under a mask its pixels lie apart, so each is a run. Without one, each command is a line."""
    _, parts, frames = instrument.work((1, 1), scans)
    runs = policy.pixels if instrument.masks else policy.commands / parts
    return Spending(policy.pixels * scans, policy.commands, runs * frames, policy.pixels * parts)

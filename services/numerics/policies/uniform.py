"""The baseline: the full dose everywhere."""

from dwellwise.wire.sessions import SessionSettings
from services.core.geometry import Rect, split_frame
from services.numerics.policies.base import Ask, Situation, Step


class UniformPolicy:
    version = 1

    def __init__(self, settings: SessionSettings) -> None:
        instrument = settings.instrument
        self.sectors = split_frame(instrument.height, instrument.width, instrument.alignment)
        self.full_scans = settings.full_scans

    def step(self, situation: Situation) -> Step:
        if situation.answers:
            return Step()
        return Step([Ask(Rect.whole(situation.sector.shape), 1, self.full_scans)])

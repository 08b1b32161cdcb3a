"""The baseline: the full dose everywhere."""

from dwellwise.wire.sessions import SessionRequest
from services.geometry import Rect, split_frame
from services.policies.base import Ask, Situation, Step


class UniformPolicy:
    version = 1

    def __init__(self, settings: SessionRequest) -> None:
        instrument = settings.instrument
        self.tiles = split_frame(instrument.height, instrument.width, instrument.alignment)
        self.full_scans = settings.full_scans

    def step(self, situation: Situation) -> Step:
        if situation.answers:
            return Step()
        return Step([Ask(Rect.whole(situation.tile.shape), 1, self.full_scans)])

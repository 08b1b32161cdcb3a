"""The baseline: the full dose everywhere."""

from dwellwise.wire.sessions import SessionSettings
from services.core.geometry import Rect
from services.numerics.policies.base import Ask, Situation, Step
from services.numerics.policies.sectors import sectors_of


class UniformPolicy:
    version = 1

    def __init__(self, settings: SessionSettings) -> None:
        self.sectors = sectors_of(settings, settings.instrument.alignment)
        self.full_scans = settings.full_scans

    def step(self, situation: Situation) -> Step:
        if situation.answers:
            return Step()
        return Step([Ask(Rect.whole(situation.sector.shape), 1, self.full_scans)])

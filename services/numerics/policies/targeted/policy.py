"""Decides, for each sector and slice, between adapting and the full dose."""

import math

from dwellwise.wire.sessions import SessionSettings
from services.core.errors import InvalidError
from services.core.geometry import split_frame
from services.numerics.policies.base import Situation, Step
from services.numerics.policies.targeted.adaptive import Adaptive
from services.numerics.policies.targeted.layout import Layout, grid_px
from services.numerics.policies.targeted.outlook import allowance
from services.numerics.policies.targeted.whole import whole_step
from services.numerics.scorers.neural import NeuralScorer


class TargetedPolicy:
    version = 1

    def __init__(self, settings: SessionSettings, scorer: NeuralScorer) -> None:
        self._settings, self._scorer = settings, scorer
        instrument = settings.instrument
        frame = instrument.height, instrument.width
        self.sectors = split_frame(*frame, math.lcm(32, grid_px(settings)))
        per_scan_s = instrument.seconds(math.prod(frame), 0)
        scans = settings.full_scans if settings.trial else settings.background_scans
        least_s = instrument.seconds(math.prod(frame) * scans, 2 * len(self.sectors))
        if allowance(settings) * per_scan_s < least_s:
            raise InvalidError(
                f"time_budget_h is too short: besides its cut, a slice needs {least_s:.3g} s"
            )
        for shape in {Layout(settings, sector).shape for sector in self.sectors}:
            scorer.warm_up(shape)

    def step(self, situation: Situation) -> Step:
        settings, every = self._settings, self._settings.full_slice_every
        adaptive = Adaptive(settings, self._scorer, situation)
        asked_for = settings.trial or (every is not None and situation.slice % every == 0)
        if asked_for or not adaptive.terms.adapting_pays():
            return whole_step(settings, self._scorer, situation, with_survey=asked_for)
        return adaptive.step()

"""Decides, for each sector and slice, between adapting and the full dose."""

import math

from dwellwise.wire.sessions import SessionSettings
from services.core.errors import InvalidError
from services.core.geometry import Rect
from services.numerics.policies.base import Situation, Step
from services.numerics.policies.sectors import sectors_of
from services.numerics.policies.targeted.adaptive import adaptive_step
from services.numerics.policies.targeted.layout import Layout, grid_px
from services.numerics.policies.targeted.missed import missed_share
from services.numerics.policies.targeted.outlook import allowance
from services.numerics.policies.targeted.trust import Trust
from services.numerics.policies.targeted.whole import whole_step
from services.numerics.policies.targeted.work import Work
from services.numerics.scorers.neural import NeuralScorer


def checks_misses(settings: SessionSettings) -> bool:
    """Whether too many misses bring the full dose."""
    return settings.on_misses == "full_dose" and not (settings.time_budget_h or settings.trial)


def check_budget(settings: SessionSettings) -> None:
    instrument = settings.instrument
    frame = instrument.height * instrument.width
    scans = settings.full_scans if settings.trial else settings.background_scans
    least_s = instrument.seconds(frame * scans, 2 * len(_sectors(settings)), 2 * instrument.height)
    if allowance(settings) * instrument.seconds(frame, 0) < least_s:
        raise InvalidError(
            f"time_budget_h is too short: besides its cut, a slice needs {least_s:.3g} s"
        )


def _sectors(settings: SessionSettings) -> list[Rect]:
    return sectors_of(settings, math.lcm(32, grid_px(settings)))


class TargetedPolicy:
    version = 3

    def __init__(self, settings: SessionSettings, scorer: NeuralScorer) -> None:
        self._settings, self._scorer = settings, scorer
        self.sectors = _sectors(settings)
        for shape in {Layout(settings, sector).shape for sector in self.sectors}:
            scorer.warm_up(shape)

    def step(self, situation: Situation) -> Step:
        settings, every = self._settings, self._settings.full_slice_every
        work = Work(settings, self._scorer, situation)
        asked_for = settings.trial or (every is not None and situation.slice % every == 0)
        if situation.state and "whole" not in situation.state:
            return adaptive_step(work)
        state = situation.state
        is_check = bool(state["is_check"] if state else self._needs_check(situation))
        if state or asked_for or is_check or not work.terms.adapting_pays():
            return whole_step(settings, self._scorer, situation, asked_for or is_check, is_check)
        return adaptive_step(work)

    def _needs_check(self, situation: Situation) -> bool:
        """Whether this sector, or the session as a whole, has missed too much to go on adapting."""
        settings, trust = self._settings, Trust.from_arrays(situation.carried)
        if not checks_misses(settings):
            return False
        missed = missed_share(situation.tally, settings.miss_rate)
        is_over = missed is not None and missed.low > settings.miss_rate
        return bool(trust.is_lost or (is_over and not trust.is_cleared))

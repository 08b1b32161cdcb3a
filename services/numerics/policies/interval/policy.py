"""Chooses between the paper's algorithm as printed and the default one."""

import math

from dwellwise.wire.sessions import SessionSettings
from services.core.errors import InvalidError
from services.core.geometry import split_frame
from services.numerics.policies.base import Situation, Step
from services.numerics.policies.interval.faithful import Faithful
from services.numerics.policies.interval.practical import Practical
from services.numerics.policies.interval.readers import reader_for
from services.numerics.policies.interval.strips import block_shape
from services.numerics.scorers.base import Scorer
from services.numerics.scorers.svm import SvmScorer


class IntervalPolicy:
    version = 1

    def __init__(self, settings: SessionSettings, scorer: Scorer) -> None:
        instrument, (rows, columns) = settings.instrument, block_shape(settings)
        # Sectors are cut on whole blocks, unless that would make them much larger.
        grid = math.lcm(rows, columns) if math.lcm(rows, columns) <= 512 else instrument.alignment
        self.sectors = split_frame(instrument.height, instrument.width, grid)
        self._algorithm: Faithful | Practical
        if not settings.faithful:
            self._algorithm = Practical(settings, reader_for(scorer))
        elif not isinstance(scorer, SvmScorer):
            raise InvalidError(
                f"faithful needs the paper's scorer, of kind svm, not one of kind {scorer.kind}"
            )
        elif settings.question_scans[0] > settings.full_scans:
            raise InvalidError("every type in question_scans is above full_scans")
        else:
            self._algorithm = Faithful(settings, scorer)

    def step(self, situation: Situation) -> Step:
        return self._algorithm.step(situation)

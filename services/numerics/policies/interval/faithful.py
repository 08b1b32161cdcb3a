"""Algorithm 1 as printed, with section 5.3's carried posterior, "no target" and suppression.

One strip's posterior is the next one's prior, so the questions come one at a time.
"""

from functools import cache

import numpy as np
from scipy import special

from dwellwise.wire.sessions import SessionSettings
from services.core.arrays import Arrays
from services.numerics.channels.information import QuestionType
from services.numerics.policies.base import Answer, Ask, Situation, Step
from services.numerics.policies.interval.greedy import choose
from services.numerics.policies.interval.strips import Strips
from services.numerics.posteriors import maps
from services.numerics.posteriors.discrete import DiscretePosterior
from services.numerics.scorers.histograms import CELL_PX, block_features
from services.numerics.scorers.svm import SvmScorer
from services.numerics.scorers.views import Levels, measure_levels


class Faithful:
    def __init__(self, settings: SessionSettings, scorer: SvmScorer) -> None:
        self._settings, self._scorer = settings, scorer
        self._type = cache(self._make_type)

    def step(self, situation: Situation) -> Step:
        strips = Strips(self._settings, situation.sector)
        state = dict(situation.state) or self._first_state(strips, situation.carried)
        posterior = DiscretePosterior.from_arrays(state)
        strip, asked = state["place"].tolist()
        scores = []
        for answer in situation.answers:
            if asked == 1:
                state["seen"] = state["seen"] + _weighted_levels(answer)
            scores.append(y := self._score(strips, answer, _levels(state)))
            channel = self._types(state)[answer.ask.k - 1].channel
            posterior = posterior.updated(*strips.blocks_of(answer.ask.rect), channel, y)

        doses = state["doses"] = strips.doses(situation)
        record = None
        while strip < strips.shape[0]:
            is_open = asked < self._settings.questions_per_strip
            if is_open and (ask := self._ask(strips, strip, doses[strip], posterior, state)):
                state |= posterior.to_arrays() | {"place": np.array([strip, asked + 1])}
                return Step([ask], state=state, posterior=record, scores=scores)
            record = self._close_strip(strips, strip, posterior, state)
            strip, asked = strip + 1, 0
        # Halving lets the levels follow a detector that drifts.
        return Step(carry={"seen": state["seen"] / 2}, posterior=record, scores=scores)

    def _first_state(self, strips: Strips, carried: Arrays) -> Arrays:
        prior = DiscretePosterior.uniform(strips.shape[1], self._settings.absent_prior)
        return prior.to_arrays() | {
            "place": np.array([0, 0]),
            "seen": carried.get("seen", np.zeros(4)),
            "coverage": np.zeros(strips.shape),
            "absent": np.full(strips.shape[0], np.nan),
        }

    def _ask(
        self,
        strips: Strips,
        strip: int,
        doses: np.ndarray,
        posterior: DiscretePosterior,
        state: Arrays,
    ) -> Ask | None:
        """Line 2. Blocks at the full dose leave the density and the domain, on this strip only."""
        types, room = self._types(state), self._settings.full_scans - doses
        if room.min() < types[0].cost:
            posterior = posterior.within_reach(_reach(room >= types[0].cost))
        choice = choose(types, lambda k: posterior.nearest(k.best_u, _reach(room >= k.cost)))
        if choice is None:
            return None
        rect = strips.rect(strip, int(choice.span.a), int(choice.span.b))
        return Ask(rect, choice.k, int(types[choice.k - 1].cost), gain=choice.gain)

    def _score(self, strips: Strips, answer: Answer, levels: Levels) -> float:
        """Line 4: the share of blocks that the SVM of the question's type calls target."""
        if not levels.contrast:
            return 0.0
        a, b = strips.blocks_of(answer.ask.rect)
        grey = (answer.pixels.astype(np.float64) - levels.mean) / levels.contrast
        features = block_features(grey, strips.columns[a : b + 2] - strips.columns[a])
        level = self._scorer.levels[self._level(levels, answer.ask.scans)]
        return float((level.decide(features) > 0).mean())

    def _types(self, state: Arrays) -> list[QuestionType]:
        levels = _levels(state)
        return [self._type(self._level(levels, w), w) for w in self._settings.question_scans]

    def _level(self, levels: Levels, scans: int) -> int:
        """Until an answer has shown the instrument's noise, it is taken to be training's."""
        first = self._scorer.levels[0]
        one_scan = levels.noise if levels.contrast else float(first.noise * first.scans**0.5)
        return int(self._scorer.level_index(one_scan / scans**0.5))

    def _make_type(self, level: int, scans: int) -> QuestionType:
        return QuestionType(self._scorer.levels[level].gaussian, scans, self._settings.cost_weight)

    @staticmethod
    def _close_strip(
        strips: Strips, strip: int, posterior: DiscretePosterior, state: Arrays
    ) -> Arrays:
        """Line 7. Notes the strip's last posterior in the state, and gives the sector's record."""
        state["coverage"], state["absent"] = state["coverage"].copy(), state["absent"].copy()
        state["coverage"][strip], state["absent"][strip] = posterior.coverage(), posterior.absent
        drawn = maps.to_arrays(special.logit(strips.spread(state["coverage"], CELL_PX)), CELL_PX)
        return drawn | {"intervals": posterior.mass, "absent": state["absent"]}


def _reach(is_free: np.ndarray) -> np.ndarray:
    """For each block, the last one of the free run that it begins."""
    blocked = np.append(np.flatnonzero(~is_free), len(is_free))
    return blocked[blocked.searchsorted(np.arange(len(is_free)))] - 1


def _weighted_levels(answer: Answer) -> np.ndarray:
    """With no survey, each strip's first answer adds to the estimate of the detector's levels."""
    mean, contrast, noise = measure_levels(answer.pixels.astype(np.float64), answer.ask.scans)
    return answer.pixels.size * np.array([1, mean, contrast, noise * contrast])


def _levels(state: Arrays) -> Levels:
    _, mean, contrast, sigma = (state["seen"] / max(state["seen"][0], 1e-9)).tolist()
    return Levels(mean, contrast, sigma / contrast if contrast else 0.0)

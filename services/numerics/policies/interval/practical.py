"""The default `interval` policy: Algorithm 1 with what it needs to beat uniform scanning.

After a survey, every strip is asked the (a, b, k) of greatest total gain, round by round, until
none gains. Then likely blocks are topped up. Each block keeps its own score, pooled with its
neighbours', so a strip may hold any number of targets.
"""

import numpy as np
from scipy import special

from dwellwise.wire.sessions import SessionSettings
from services.core.geometry import Rect, bin_mean
from services.numerics.policies.base import Ask, Situation, Step
from services.numerics.policies.interval.looks import rescan_information
from services.numerics.policies.interval.readers import Reader
from services.numerics.policies.interval.runs import best_runs
from services.numerics.policies.interval.strips import Strips
from services.numerics.policies.interval.topups import TopUps
from services.numerics.posteriors import maps
from services.numerics.scorers.views import CELL, Levels, measure_levels

LOOK_ROUNDS = 4  # later rounds find a few blocks each, and cost a reading of the whole sector
TOP_UP_ROUNDS = 2  # the second catches what the first one's sharp pixels bring to light
COMMANDS_PER_STRIP = 5  # about what adapting takes where commands are costly
TOO_COSTLY = "a survey and its commands would cost more than they save, so slices get the full dose"
UNFAMILIAR = "the tissue is unlike the scorer's training slices, so it got the full dose"


class Practical:
    def __init__(self, settings: SessionSettings, reader: Reader) -> None:
        self._settings, self._reader = settings, reader
        self._scans, self._full = np.array(settings.question_scans), settings.full_scans
        self._survey = min(settings.question_scans[0], self._full)
        self._top_ups = TopUps(reader.target_census, self._survey, self._full)
        self._top_up_type = len(self._scans) + 1

    def step(self, situation: Situation) -> Step:
        strips, canvas = Strips(self._settings, situation.sector), situation.canvas
        if not situation.answers:
            return self._open(strips, situation)
        if not (state := dict(situation.state)):
            return Step()
        if "levels" not in state:
            state["levels"] = np.array(measure_levels(canvas.image(), self._survey))
        levels, doses = Levels(*state["levels"].tolist()), strips.doses(situation)
        if not levels.contrast:
            return self._fill(strips, doses)
        cells = self._reader.read(canvas, levels, situation.slice)
        log_odds = strips.highest(cells, self._reader.cell)

        asks: list[Ask] = []
        looks, top_ups = state["rounds_left"].tolist()
        if looks:
            asks = self._looks(strips, log_odds, doses, levels)
            looks = looks - 1 if asks else 0
        if not asks and top_ups:
            if top_ups == TOP_UP_ROUNDS and self._is_strange(situation, levels):
                return self._fill(strips, doses)
            asks = self._top_up(strips, *self._top_ups.options(special.expit(log_odds), doses))
            top_ups -= 1
        # The paper's y: the share of a question's blocks that read as target.
        asked = [strips.blocks_under(each.ask.rect) for each in situation.answers]
        scores = [float(np.mean(log_odds[blocks] > 0)) for blocks in asked]
        state |= {"rounds_left": np.array([looks, top_ups]), "doses": doses}
        posterior = maps.to_arrays(cells, self._reader.cell)
        return Step(asks, state=state, posterior=posterior, scores=scores)

    def _open(self, strips: Strips, situation: Situation) -> Step:
        """One command for all strips: the survey, or the full dose where adapting cannot pay."""
        whole = Rect.whole(situation.sector.shape)
        commands = COMMANDS_PER_STRIP * strips.command_scans / strips.shape[1]
        if self._survey + commands > self._full / 2:
            warnings = [] if situation.slice else [TOO_COSTLY]
            return Step([Ask(whole, self._top_up_type, self._full)], warnings=warnings)
        rounds = [min(LOOK_ROUNDS, self._settings.questions_per_strip), TOP_UP_ROUNDS]
        return Step([Ask(whole, 1, self._survey)], state={"rounds_left": np.array(rounds)})

    def _looks(
        self, strips: Strips, log_odds: np.ndarray, doses: np.ndarray, levels: Levels
    ) -> list[Ask]:
        scans, weight = np.append(0, self._scans), self._settings.cost_weight
        after = doses[..., None] + scans
        separation = self._reader.separation(max(levels.noise, 1e-3) / np.sqrt(after))
        bits = rescan_information(log_odds[..., None], separation[..., :1], separation)
        gains = np.where(after <= self._full, bits - weight * scans, -np.inf)
        return [
            Ask(strips.rect(*run[:3]), run.option, int(scans[run.option]), gain=run.gain)
            for run in best_runs(gains, weight * strips.command_scans)
        ]

    def _top_up(self, strips: Strips, scans: np.ndarray, gains: np.ndarray) -> list[Ask]:
        return [
            Ask(strips.rect(*run[:3]), self._top_up_type, int(scans[run.option]))
            for run in best_runs(gains, strips.command_scans)
        ]

    def _fill(self, strips: Strips, doses: np.ndarray) -> Step:
        """When in doubt, spend the dose."""
        scans = np.unique(np.append(0, self._full - doses))
        exact = np.where(doses[..., None] + scans == self._full, 0, -np.inf)
        return Step(self._top_up(strips, scans, exact), warnings=[UNFAMILIAR])

    def _is_strange(self, situation: Situation, levels: Levels) -> bool:
        cells = bin_mean(situation.canvas.image() - levels.mean, CELL) / levels.contrast
        return self._reader.texture.strangeness(cells) > 1

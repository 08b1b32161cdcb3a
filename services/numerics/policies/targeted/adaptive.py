"""One sector of one slice: the survey, rounds of scoring and topping up, and the last account."""

import zlib
from collections.abc import Sequence
from dataclasses import astuple, replace

import numpy as np

from dwellwise.wire.sessions import SessionSettings
from dwellwise.wire.targeted import Doubt
from services.core.arrays import Arrays
from services.core.geometry import Rect
from services.numerics import bins
from services.numerics.policies.base import SERVER_S, Ask, Situation, Step
from services.numerics.policies.targeted import audit, doubt, memory
from services.numerics.policies.targeted.belief import (
    audited,
    believe,
    current_view,
    fallen,
    uncovered,
)
from services.numerics.policies.targeted.ground import read_ground
from services.numerics.policies.targeted.layout import Layout, with_margin
from services.numerics.policies.targeted.outlook import Outlook, Terms
from services.numerics.policies.targeted.pricing import OVER_BUDGET, Price
from services.numerics.policies.targeted.survey import is_foreign, tissue_levels
from services.numerics.policies.targeted.topups import AUDIT, SURVEY, Round, TopUps
from services.numerics.policies.targeted.trust import Trust
from services.numerics.policies.targeted.unread import Unread
from services.numerics.posteriors import maps
from services.numerics.scorers.neural import NeuralScorer
from services.numerics.scorers.views import CELL, Levels, view_of

TROUBLED_PRICE = 1.8
FIND = "the audit found a likely target in {}, which the survey had written off"


class Adaptive:
    """Lives for one step."""

    def __init__(
        self, settings: SessionSettings, scorer: NeuralScorer, situation: Situation
    ) -> None:
        self._settings, self._scorer, self._situation = settings, scorer, situation
        self._full, self._drift_px = settings.full_scans, settings.instrument.drift_px
        self._state: Arrays = dict(situation.state)
        self.layout = Layout(settings, situation.sector)
        self.outlook = Outlook(scorer.census, scorer.noise, cost=0, change=2)
        if situation.carried:
            self.outlook = Outlook.from_arrays(situation.carried)
        self.trust = Trust.from_arrays(situation.carried)
        self.terms = Terms(settings, situation.sector, self.outlook)

    def step(self) -> Step:
        if not self._state:
            return self._survey()
        if "is_unread" in self._state:
            return self._unread().close(self._state)
        if "levels" not in self._state:
            return self._first_round()
        if "rung" in self._state:
            self._believe()
            return self._with_debris(self._round([]))
        return self._closing()

    def _survey(self) -> Step:
        scans, dose = self.terms.survey_scans(), np.zeros(self.layout.shape, np.uint16)
        self._state = {"survey": np.array(scans), "spent": np.array(0.0), "dose": dose}
        asks = self.layout.asks(self.layout.allowed, SURVEY, scans)
        self._order(asks)
        return Step(asks, state=self._state)

    def _first_round(self) -> Step:
        situation, state, survey = self._situation, self._state, int(self._state["survey"])
        ground = read_ground(situation, self._settings.instrument)
        judged, texture = ground.doubt != Doubt.UNJUDGED, self._scorer.texture
        room = self.terms.allowance - float(state["spent"]) - self.terms.overhead
        state["ground"], levels = tissue_levels(
            situation.canvas, survey, self.layout.lit(), ground.doubt, texture
        )
        if not ground.has_tissue or not levels.contrast:
            return self._unread().blank(judged, survey, room)
        state["levels"] = np.array(levels)
        self._believe()
        view, is_empty = view_of(situation.canvas, levels), state["ground"] == Doubt.FEATURELESS
        if is_foreign(view, state["doubt"], texture):
            if not is_empty.any():
                return self._unread().foreign(judged, survey, room)
            state["ground"][judged & ~is_empty] = Doubt.UNFAMILIAR
            state["doubt"] = state["ground"]
        state["suspected"] = audit.suspicion(
            self.layout, view, self._probabilities(), state["doubt"]
        )
        state["doses"], price = self.terms.doses_and_price(survey)
        state["shaded"] = doubt.shaded(view, state["doubt"])
        if doubt.is_troubled(state) and not self._settings.time_budget_h:
            price = price.scaled(TROUBLED_PRICE)
        state["price"], state["rung"] = np.array(astuple(price)[1:]), np.array(0)
        step = self._round([] if price.keeps_quality else [OVER_BUDGET])
        return self._with_debris(step, ground.debris & (state["ground"] != Doubt.FAMILIAR))

    def _with_debris(self, step: Step, blank: np.ndarray | bool = False) -> Step:
        """Once, and only while no question is out, so that the sector can start again."""
        situation, debris = self._situation, fallen(self._situation, self._state) | blank
        if not debris.any() or situation.pending or "has_debris" in self._state:
            return step
        state = step.state | {"has_debris": np.array(True)}
        return replace(step, state=state, debris=bins.place(debris, situation.sector))

    def _unread(self) -> Unread:
        carry = self.outlook.to_arrays() | replace(self.trust, alarm=1).to_arrays()
        return Unread(self._settings, self._situation, self.layout, self._scorer.noise, carry)

    def _believe(self) -> None:
        self._state |= believe(self._scorer, self._situation, self._state, self._drift_px)

    def _round(self, warnings: list[str]) -> Step:
        state, p = self._state, self._probabilities()
        margin_px = self._settings.margin_px + self._scorer.margin_px + self._drift_px
        wanted = with_margin(doubt.worth(p, state), margin_px)
        top_ups = TopUps(
            self.layout,
            wanted,
            state["dose"],
            state["doses"],
            int(state.pop("rung")),
            self._settings.instrument,
        )
        error, miss, keeps_quality = state["price"].tolist()
        price = Price(self._full, error, miss, bool(keeps_quality))
        round = self._plan(top_ups, price)
        if top_ups.rung == 0:
            round = self._with_audit(round, top_ups, price, p)
        while (
            state["spent"] + self._cost(round.every_ask) > self.terms.allowance and price.error > 1
        ):
            price, warnings = price.scaled(0.7), [OVER_BUDGET]
            round = self._plan(top_ups, price)
        self._order(round.every_ask)
        if not round.every_ask and not self._situation.pending:
            closing = self._closing()
            return replace(closing, warnings=[*warnings, *closing.warnings])
        posterior = self._posterior(2)
        if round.next_rung is not None:
            state["rung"] = np.array(round.next_rung)
            del state["log_odds"]  # the next step reads it anew
        return Step(round.asks, round.meanwhile, state, None, posterior, self._scores(p), warnings)

    def _plan(self, top_ups: TopUps, price: Price) -> Round:
        forced = self.layout.required
        if "weights" in self._state:
            forced = forced | audit.Patches(self.layout).cells(self._state["weights"] > 0)
        if self._settings.instrument.masks:
            return top_ups.masks(price, forced)
        instrument = self._settings.instrument
        command_s = instrument.seconds(0, 1) + SERVER_S / 2  # boxes go in batches
        return top_ups.boxes(price, forced, command_s / instrument.seconds(1, 0))

    def _with_audit(self, round: Round, top_ups: TopUps, price: Price, p: np.ndarray) -> Round:
        """Draw among patches that the first round leaves alone, and give them the full dose."""
        state, layout, sector = self._state, self.layout, self._situation.sector
        touched = ~layout.allowed
        for ask in round.every_ask:
            touched[layout.area(ask.rect)] |= layout.cells(ask)
        touched = with_margin(touched, 2 * self._drift_px)
        patches = audit.Patches(layout)
        skipped, expected = patches.sums(touched) == 0, patches.sums(p)
        own_command = not self._settings.instrument.masks
        if not own_command and round.next_rung is not None:
            # A weak scorer looks everywhere, and would leave no patch to audit it on.
            skipped |= (expected <= np.quantile(expected, 0.25)) & (
                patches.sums(~layout.allowed) == 0
            )
        state["skipped"], state["expected_skipped"] = skipped, expected[skipped].sum()
        each = patches.pixels * self._full / sector.pixels + own_command * self.terms.overhead
        usual_cost = max(self.terms.cost, self._full / 12)  # a blind scorer costs little
        count = audit.draws(max(self.trust.alarm, self._trouble()), each / usual_cost)
        # The survey's noise is a source of chance that a resumed run finds again.
        rng = np.random.default_rng(zlib.crc32(state["levels"].tobytes()))
        state["suspected"] = audit.as_shares(state["suspected"], skipped)
        expected = audit.as_shares(expected, skipped)
        state["weights"] = audit.draw(state["suspected"], expected, count, rng)
        if not state["weights"].any():
            return round
        if own_command:
            drawn = patches.cells(state["weights"] > 0)
            asks = layout.asks(drawn, AUDIT, self._full - int(state["survey"]))
            # Should the audit find a target, one more round can still scan the rest of it.
            if round.next_rung is None:
                return Round(asks, 1, round.asks)
            return replace(round, asks=[*round.asks, *asks])
        return self._plan(top_ups, price)

    def _closing(self) -> Step:
        if self._situation.pending:
            return Step(state=self._state)
        state = self._state
        patches, sector = audit.Patches(self.layout), self._situation.sector
        drawn = patches.rects(state["weights"] > 0, sector)
        view, link = current_view(self._situation, state, self._drift_px)
        is_doubted = np.isin(state["doubt"], doubt.FULLY_DOSED).any()
        if state["readings"] == 1 or is_doubted or not patches.are_cheap(len(drawn)):
            self._believe()
        elif len(drawn):  # of the rest, the last look said enough
            places = [self.layout.in_cells(Rect(*each).within(sector)) for each in drawn.tolist()]
            state["log_odds"] = audited(self._scorer, view, state, places)
        p, covered = self._probabilities(), 2 * state["dose"].astype(np.int32) >= self._full
        tally = audit.account(patches, p, covered, state)
        said = doubt.warnings(state["doubt"], self._situation.carried.get("doubt"), sector)
        finds = (patches.sums(p) * CELL**2 >= audit.FIND_PX) & (state["weights"] > 0)
        said += [FIND.format(Rect(*each)) for each in patches.rects(finds, sector).tolist()[:3]]
        trust = self.trust.after(tally, self._trouble(), self._settings.miss_rate)
        tally["flags"] = int(trust.is_lost and not self.trust.is_lost)
        seen = Outlook(
            # Left to itself, an empty sector would come to price its faintest doubts as targets.
            census=0.9 * maps.census(state["log_odds"]) + 0.1 * self._scorer.census,
            noise=Levels(*state["levels"].tolist()).noise,
            cost=float(state["spent"]),
            change=link.change if link else 0.0,
        )
        carry = self.outlook.after(seen).to_arrays() | memory.remember(view, state["log_odds"])
        return Step(
            carry=carry | trust.to_arrays() | {"doubt": uncovered(self._situation, state)},
            posterior=self._posterior(1) | {"audited": drawn},
            scores=self._scores(p),
            warnings=said,
            tally=tally,
        )

    def _trouble(self) -> float:
        return doubt.trouble(self._state["doubt"], self._situation.carried.get("doubt"))

    def _probabilities(self) -> np.ndarray:
        return maps.PROBABILITIES[self._state["log_odds"]] * self.layout.allowed

    def _posterior(self, stride: int) -> Arrays:
        codes = self._state["log_odds"][::stride, ::stride]
        return maps.to_arrays(maps.dequantise(codes), CELL * stride) | {
            "doubt": self._state["doubt"]
        }

    def _scores(self, p: np.ndarray) -> list[float]:
        """The share of each answer's lit area that is believed to be target."""
        asks, layout = (answer.ask for answer in self._situation.answers), self.layout
        return [float(p[layout.area(ask.rect)][layout.cells(ask)].mean()) for ask in asks]

    def _cost(self, asks: Sequence[Ask]) -> float:
        beam = sum(ask.pixel_scans for ask in asks) / self._situation.sector.pixels
        commands = sum(len(self._settings.instrument.split_scans(ask.scans)) for ask in asks)
        return beam + commands * self.terms.overhead

    def _order(self, asks: Sequence[Ask]) -> None:
        dose = self._state["dose"] = self._state["dose"].copy()
        for ask in asks:
            dose[self.layout.area(ask.rect)] += self.layout.cells(ask) * np.uint16(ask.scans)
        self._state["spent"] = self._state["spent"] + self._cost(asks)

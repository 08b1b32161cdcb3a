"""One sector of one slice: the survey, rounds of scoring and topping up, and the last account."""

import zlib
from collections.abc import Sequence
from dataclasses import astuple, replace

import numpy as np

from dwellwise.wire.sessions import SessionSettings
from services.core.arrays import Arrays
from services.numerics.policies.base import SERVER_S, Ask, Situation, Step
from services.numerics.policies.targeted import audit, memory
from services.numerics.policies.targeted.belief import believe, current_view
from services.numerics.policies.targeted.layout import Layout, with_margin
from services.numerics.policies.targeted.outlook import Outlook, Terms
from services.numerics.policies.targeted.pricing import Price
from services.numerics.policies.targeted.topups import AUDIT, SURVEY, TOP_UP, Round, TopUps
from services.numerics.posteriors import maps
from services.numerics.scorers.neural import NeuralScorer
from services.numerics.scorers.views import CELL, Levels, measure_levels, view_of

OVER_BUDGET = "the time budget holds the dose below what the targets call for"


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
        self.terms = Terms(settings, situation.sector, self.outlook)

    def step(self) -> Step:
        if not self._state:
            return self._survey()
        if "levels" not in self._state:
            return self._first_round()
        if "rung" in self._state:
            self._believe()
            return self._round([])
        return self._closing() if "price" in self._state else Step()

    def _survey(self) -> Step:
        scans, dose = self.terms.survey_scans(), np.zeros(self.layout.shape, np.uint16)
        self._state = {"survey": np.array(scans), "spent": np.array(0.0), "dose": dose}
        asks = self.layout.asks(self.layout.allowed, SURVEY, scans)
        self._order(asks)
        return Step(asks, state=self._state)

    def _first_round(self) -> Step:
        state, survey = self._state, int(self._state["survey"])
        levels = measure_levels(self._situation.canvas.image(), survey, self.layout.lit())
        state["levels"] = np.array(levels)
        if not levels.contrast:
            return self._unfamiliar("its survey shows no structure")
        survey_view = view_of(self._situation.canvas, levels)
        if (strangeness := self._scorer.texture.strangeness(survey_view.pixels)) > 1:
            return self._unfamiliar(f"its texture is {strangeness:.1f} times as far off as allowed")
        self._believe()
        state["doses"], price = self.terms.doses_and_price(survey)
        state["price"], state["rung"] = np.array(astuple(price)[1:]), np.array(0)
        return self._round([] if price.keeps_quality else [OVER_BUDGET])

    def _unfamiliar(self, why: str) -> Step:
        rest = self._full - int(self._state["survey"])
        room = self.terms.allowance - float(self._state["spent"]) - self.terms.overhead
        dose = "the full dose" if room >= rest else "all the dose that the time budget allows"
        warning = (
            f"the tissue in {self._situation.sector} is unlike the scorer's training slices "
            f"({why}), so it gets {dose}. Check focus and contrast, or train a scorer on this "
            "tissue."
        )
        asks = self.layout.asks(self.layout.allowed, TOP_UP, int(min(rest, room)))
        state = {"levels": self._state["levels"]}
        return Step(asks, state=state, carry=self.outlook.to_arrays(), warnings=[warning])

    def _believe(self) -> None:
        self._state |= believe(self._scorer, self._situation, self._state, self._drift_px)

    def _round(self, warnings: list[str]) -> Step:
        state, p = self._state, self._probabilities()
        wanted = with_margin(p, self._settings.margin_px + self._scorer.margin_px + self._drift_px)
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
            return replace(self._closing(), warnings=warnings)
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
        draws = audit.share_of_time(self.outlook.alarm) * self.terms.cost / each
        # The survey's noise is a source of chance that a resumed run finds again.
        rng = np.random.default_rng(zlib.crc32(state["levels"].tobytes()))
        state["weights"] = audit.draw(expected, skipped, draws, rng)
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
        if state["weights"].any() or state["readings"] == 1:  # else the last look said enough
            self._believe()
        p, covered = self._probabilities(), 2 * state["dose"].astype(np.int32) >= self._full
        patches = audit.Patches(self.layout)
        tally = audit.account(patches, p, covered, state["skipped"], state["weights"])
        tally["expected_skipped"] = float(state["expected_skipped"])
        found = tally["audit_finds"] > 0
        warning = f"the audit found a likely target in a skipped part of {self._situation.sector}"
        view, link = current_view(self._situation, state, self._drift_px)
        seen = Outlook(
            # Left to itself, an empty sector would come to price its faintest doubts as targets.
            census=0.9 * maps.census(state["log_odds"]) + 0.1 * self._scorer.census,
            noise=Levels(*state["levels"].tolist()).noise,
            cost=float(state["spent"]),
            change=link.change if link else 0.0,
            alarm=float(found),
        )
        carry = self.outlook.after(seen).to_arrays() | memory.remember(view, state["log_odds"])
        return Step(
            carry=carry,
            posterior=self._posterior(1)
            | {"audited": patches.rects(state["weights"] > 0, self._situation.sector)},
            scores=self._scores(p),
            warnings=[warning] if found else [],
            tally=tally,
        )

    def _probabilities(self) -> np.ndarray:
        return maps.PROBABILITIES[self._state["log_odds"]] * self.layout.allowed

    def _posterior(self, stride: int) -> Arrays:
        codes = self._state["log_odds"][::stride, ::stride]
        return maps.to_arrays(maps.dequantise(codes), CELL * stride)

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

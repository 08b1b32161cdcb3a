"""What the parts of one adaptive step share: its inputs, and the sector's state so far."""

from collections.abc import Sequence

import numpy as np

from dwellwise.wire.sessions import SessionSettings
from services.core.arrays import Arrays
from services.numerics.policies.base import HURRIED, Ask, Situation
from services.numerics.policies.targeted import aim, doubt
from services.numerics.policies.targeted.belief import believe
from services.numerics.policies.targeted.layout import Layout, with_margin
from services.numerics.policies.targeted.outlook import Outlook, Terms
from services.numerics.policies.targeted.pricing import Price
from services.numerics.policies.targeted.trust import Trust
from services.numerics.posteriors import maps
from services.numerics.scorers.neural import NeuralScorer
from services.numerics.scorers.views import CELL, View


class Work:
    def __init__(
        self, settings: SessionSettings, scorer: NeuralScorer, situation: Situation
    ) -> None:
        self.settings, self.scorer, self.situation = settings, scorer, situation
        self.instrument, self.full = settings.instrument, settings.full_scans
        self.state: Arrays = dict(situation.state)
        self.layout = Layout(settings, situation.sector)
        self.outlook = Outlook(scorer.census, scorer.noise, cost=0, change=2)
        if situation.carried:
            self.outlook = Outlook.from_arrays(situation.carried)
        self.trust = Trust.from_arrays(situation.carried)
        self.terms = Terms(settings, situation.sector, self.outlook, HURRIED in situation.tally)
        self._p: tuple[np.ndarray, np.ndarray] | None = None

    def believe(self, view: View, where: np.ndarray | None = None) -> View:
        """Read the sector. Returns the view with the last slice's pixels in it."""
        entries, view = believe(
            self.scorer, self.situation, self.state, view, self.instrument.drift_px, where
        )
        self.state |= entries
        return view

    @property
    def p(self) -> np.ndarray:
        """Each cell's probability of being a target."""
        if self._p is None or self._p[0] is not self.state["log_odds"]:
            codes = self.state["log_odds"]
            self._p = codes, maps.probabilities(codes) * self.layout.allowed
        return self._p[1]

    @property
    def price(self) -> Price:
        error, miss, keeps_quality = self.state["price"].tolist()
        return Price(self.full, error, miss, bool(keeps_quality))

    def aimed(self, p: np.ndarray) -> np.ndarray:
        """With the margins, and allowing for drift."""
        p = with_margin(p, self.settings.margin_px + self.scorer.margin_px)
        return aim.aimed(p, aim.landings(self.situation.tally, self.instrument.drift_px))

    def may_look(self) -> bool:
        """Whether another reading is worth the wait. It takes one to settle a doubt."""
        state = self.state
        if state["readings"] == 1 and (doubt.is_troubled(state) or state["odd"].any()):
            return True
        change = float(state["link"][2]) if "link" in state else 2.0
        return self.terms.reading_pays(int(state["readings"]), change)

    def trouble(self) -> float:
        return doubt.trouble(self.state["doubt"], self.situation.carried.get("doubt"))

    def posterior(self, stride: int) -> Arrays:
        codes = self.state["log_odds"][::stride, ::stride]
        return {"map": codes, "cell": np.array(CELL * stride), "doubt": self.state["doubt"]}

    def scores(self, asks: Sequence[Ask]) -> list[float]:
        """The share of each one's lit area that is believed to be target."""
        layout = self.layout
        return [float(self.p[layout.area(ask.rect)][layout.cells(ask)].mean()) for ask in asks]

    def answer_scores(self) -> list[float]:
        return self.scores([answer.ask for answer in self.situation.answers])

    def cost(self, asks: Sequence[Ask]) -> float:
        """In scans of the whole sector."""
        seconds = sum(ask.seconds(self.instrument) for ask in asks)
        return seconds / self.instrument.seconds(self.situation.sector.pixels, 0)

    def order(self, asks: Sequence[Ask]) -> None:
        dose = self.state["dose"] = self.state["dose"].copy()
        for ask in asks:
            dose[self.layout.area(ask.rect)] += self.layout.cells(ask) * np.uint16(ask.scans)
        self.state["spent"] = self.state["spent"] + self.cost(asks)

"""A sector on which the scorer is no use, as it is foreign throughout or shows no structure."""

from dataclasses import dataclass, replace

import numpy as np

from dwellwise.wire.sessions import SessionSettings
from dwellwise.wire.targeted import Doubt
from services.core.arrays import Arrays
from services.numerics.policies.base import Situation, Step
from services.numerics.policies.targeted import doubt
from services.numerics.policies.targeted.flats import Detail, clipped
from services.numerics.policies.targeted.layout import Layout, with_margin
from services.numerics.policies.targeted.pricing import OVER_BUDGET
from services.numerics.policies.targeted.topups import TOP_UP

RESIN = (
    "{} is featureless even at the full dose, like empty resin, so it gets the least dose for as "
    "long as it stays so"
)


@dataclass(frozen=True)
class Unread:
    settings: SessionSettings
    situation: Situation
    layout: Layout
    noise: float
    """The scorer's."""
    carry: Arrays

    def foreign(self, judged: np.ndarray, survey: int, room: float) -> Step:
        """`room` is what the time budget leaves, in scans."""
        return self._begin({"doubt": judged * np.uint8(Doubt.UNFAMILIAR)}, survey, room)

    def blank(self, judged: np.ndarray, survey: int, room: float) -> Step:
        """It counts as empty only once the full dose has shown nothing either."""
        last = self.situation.carried.get("doubt", np.zeros(judged.shape))
        kind = Doubt.UNFAMILIAR
        if np.count_nonzero(last == Doubt.FEATURELESS) > 0.8 * judged.sum():
            kind = Doubt.FEATURELESS
        elif np.count_nonzero(last == Doubt.FAMILIAR) > 0.5 * judged.sum():
            kind = Doubt.COVERED
        state = {"doubt": judged * np.uint8(kind), "is_blank": np.array(True)}
        step = self._begin(state, survey, room)
        return replace(step, debris=self.situation.sector if kind == Doubt.COVERED else None)

    def close(self, state: Arrays) -> Step:
        situation, shown = self.situation, state["doubt"]
        if situation.pending:
            return Step(state=state | {"is_unread": np.array(True)})
        said = doubt.warnings(shown, situation.carried.get("doubt"), situation.sector)
        is_doubted = "is_blank" in state and (shown > Doubt.FEATURELESS).any()
        if is_doubted and self._is_resin():
            shown, said = (
                (shown > 0) * np.uint8(Doubt.FEATURELESS),
                [RESIN.format(situation.sector)],
            )
        return Step(carry=self.carry | {"doubt": shown}, posterior={"doubt": shown}, warnings=said)

    def _is_resin(self) -> bool:
        canvas = self.situation.canvas
        is_clipped = clipped(canvas, self.settings.instrument).any()
        return not is_clipped and Detail(canvas).is_blank(canvas, self.noise)

    def _begin(self, state: Arrays, survey: int, room: float) -> Step:
        is_empty, rest = (
            (state["doubt"] == Doubt.FEATURELESS).any(),
            self.settings.full_scans - survey,
        )
        layout, asks = self.layout, []
        cells = layout.required if is_empty else layout.allowed
        if (ahead := self.situation.state.get("ahead")) is not None:
            clear = ~with_margin(ahead, 2 * self.settings.instrument.drift_px)
            asks, rest = (
                layout.asks(cells & clear, TOP_UP, top := self.settings.full_scans // 2),
                rest - top,
            )
        asks += layout.asks(cells, TOP_UP, rest if is_empty else int(min(rest, room)))
        step = (
            Step(asks, state=state | {"is_unread": np.array(True)}) if asks else self.close(state)
        )
        is_short = room < rest and not is_empty
        return replace(step, warnings=[*step.warnings, *[OVER_BUDGET] * is_short])

"""The next round's questions, for either kind of instrument."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from dwellwise.wire.instruments import Capabilities
from services.core.geometry import bin_mean, bin_with
from services.numerics.policies.base import Ask
from services.numerics.policies.targeted.boxes import BoxPlanner
from services.numerics.policies.targeted.ladder import worth_climbing
from services.numerics.policies.targeted.layout import Layout, with_margin
from services.numerics.policies.targeted.pricing import Price

SURVEY, LOOK, TOP_UP, AUDIT = 1, 2, 3, 4  # the question types, k
SMALL_PX = 60, 800  # a likely target of such an area counts as one of the larger size
MOST_RAISES = 6
DROPPED = 5.0  # the error that targets without a box may add, as a multiple of `miss_rate`
FEWEST_TARGETS = 8000  # pixels; in an emptier sector, the scorer's faint doubts are no share


@dataclass(frozen=True)
class Round:
    asks: Sequence[Ask]
    next_rung: int | None
    """None when no scoring follows."""
    meanwhile: Sequence[Ask] = ()

    @property
    def every_ask(self) -> list[Ask]:
        return [*self.asks, *self.meanwhile]


@dataclass(frozen=True)
class TopUps:
    layout: Layout
    p: np.ndarray
    dose: np.ndarray
    """Ordered so far."""
    doses: np.ndarray
    """The ladder, from the survey's dose to the full one."""
    rung: int
    instrument: Capabilities
    may_look: bool
    """Whether there is time to score again before the last top-up."""
    ahead: np.ndarray | None
    """The cells that have had the top rung already."""
    overhead: float
    """A command's cost, in scans of the whole sector."""

    def _commandable(self, scans: int) -> int:
        """Leaves out a last few scans that would take the instrument a command of their own."""
        sums = np.cumsum(self.instrument.split_scans(scans) if scans else [0])
        return int(sums[sums >= 0.98 * scans][0])

    def masks(self, price: Price, forced: np.ndarray, is_doubted: bool) -> Round:
        """Climb to the next look. From half the dose up, more scans tell the scorer no more."""
        dose, steps, asks = self.dose, np.diff(self.doses), list[Ask]()
        for rung in range(self.rung, len(steps)):
            is_look = 2 * self.doses[rung + 1] < price.full_scans
            cells = (
                worth_climbing(self.p, dose, steps[rung:], price) | forced
            ) & self.layout.allowed
            if self.ahead is not None and rung == len(steps) - 1:
                # Drift must not carry the top rung onto a pixel a second time.
                cells &= ~with_margin(self.ahead, 2 * self.instrument.drift_px)
                had = dose[cells]
                saved = self.p[cells] * (price.loss(had) - price.loss(had + steps[-1]))
                is_owed = is_doubted or (forced & cells).any()
                if not is_owed and (saved - steps[-1]).sum() < self.overhead * cells.size:
                    break
            asks += self.layout.asks(cells, LOOK if is_look else TOP_UP, int(steps[rung]))
            # Scoring between the first look and the last would gain less than it takes.
            is_telling = is_look and (rung == 0 or 2 * self.doses[rung + 2] >= price.full_scans)
            if asks and is_telling and self.may_look:
                return Round(asks, rung + 1)
            dose = dose + cells * dose.dtype.type(steps[rung])
        return Round(asks, None)

    def boxes(
        self, price: Price, forced: np.ndarray, overhead_px: float, miss_rate: float
    ) -> Round:
        """Boxes around what is sure, and a look at what is not; then what those have shown.

        `overhead_px` is a command's cost in scans of one pixel.
        """
        layout, full, survey = self.layout, price.full_scans, int(self.doses[0])
        look = self._commandable(full // 10)
        p = bin_mean(self.p, layout.grid)
        worth = _with_small_ones_weighty(p, layout.block_pixels)
        reach_px = 2 * self.instrument.drift_px  # between two boxes
        dose = with_margin(np.where(layout.allowed & ~forced, self.dose, full), reach_px)
        dose = bin_with(np.maximum, dose, layout.grid)
        # A box stops short of the full dose only as a look, or to keep a time budget.
        offered = [look, full - survey, full - survey - look * self.rung]
        offered += [] if price.keeps_quality else [full // 4, full // 2 + 1 - survey]
        steps = np.unique([self._commandable(step) for step in offered if step > 0])
        if survey >= full:
            return Round([], None)
        commands = len(self.instrument.split_scans(int(steps[-1])))
        overhead = commands * overhead_px / layout.block_pixels
        asks = [] if self.rung else layout.asks(forced, TOP_UP, full - survey)
        # The price knows nothing of commands, so it rises until they cost few targets their dose.
        for _ in range(MOST_RAISES if price.keeps_quality and not self.rung else 1):
            planner = BoxPlanner(worth, dose, steps, price, overhead)
            boxes = planner.plan(layout.blocks(reach_px))
            dropped = p[planner.dropped(boxes)].sum() * math.sqrt(full / survey)
            if dropped <= DROPPED * miss_rate * max(p.sum(), FEWEST_TARGETS / layout.block_pixels):
                break
            price = price.scaled(2)
        for box in boxes:
            chance = min(1.2 * float(p[box.rect.area].max()), 1)
            later = overhead + box.rect.pixels * (box.scans - look)
            if self.rung == 0 and 0 < look <= box.scans and chance * later <= later - overhead:
                asks.append(layout.box(box.rect, LOOK, look))
            else:
                asks.append(layout.box(box.rect, TOP_UP, box.scans))
        if self.rung or all(ask.k != LOOK for ask in asks):
            return Round(asks, None)
        # The beam stays busy with the top-ups while the looks are scored.
        looks = [ask for ask in asks if ask.k == LOOK]
        return Round(looks, 1, [ask for ask in asks if ask.k != LOOK])


def _with_small_ones_weighty(p: np.ndarray, block_pixels: int) -> np.ndarray:
    """A small target is worth a command, although its pixels alone would not repay one."""
    labels, _ = ndimage.label(p > 0.3)
    areas = np.bincount(labels.ravel(), p.ravel()) * block_pixels
    areas[0] = 0
    weights = np.where(areas > SMALL_PX[0], SMALL_PX[1] / np.clip(areas, *SMALL_PX), 1)
    return p * weights.astype(np.float32)[labels]

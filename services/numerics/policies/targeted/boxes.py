"""Top-ups for an instrument that scans rectangles: split a box while that pays for a command."""

from typing import NamedTuple

import numpy as np

from services.core.geometry import Rect
from services.numerics.policies.targeted.pricing import Price


class Box(NamedTuple):
    rect: Rect
    scans: int
    gain: float
    """Loss saved less dose and overhead, in scans of one cell."""


class BoxPlanner:
    """Chooses disjoint boxes by cutting the frame in two, again and again, where most is wasted."""

    def __init__(
        self, p: np.ndarray, dose: np.ndarray, steps: np.ndarray, price: Price, overhead: float
    ) -> None:
        """`steps` are the scan counts on offer; `overhead` is in scans of one cell."""
        self._overhead = overhead
        doses = np.arange(price.full_scans + 1)
        saved = price.loss(doses) - price.loss(doses + steps[:, None])
        self._gains: dict[int, np.ndarray] = {}
        self._best, self._need = np.zeros(p.shape, np.float32), np.zeros(p.shape, np.int32)
        for scans, table in zip(steps.tolist(), saved.astype(np.float32), strict=True):
            gain = np.where(
                dose > price.full_scans - scans, np.float32(-1e12), p * table[dose] - scans
            )
            self._need[gain > self._best] = scans
            self._best = np.maximum(self._best, gain)
            self._gains[scans] = gain
        # Trying both ways to cut is slow, and repays its time only where commands are slow too.
        self._breadth = min(overhead / 40_000, 25)
        self._plans: dict[Rect, list[Box]] = {}

    def plan(self, gap: int = 0) -> list[Box]:
        """Boxes that drift could land on each other, or part, so those within `gap` cells merge."""
        waiting, placed = list(self._plan(Rect.whole(self._need.shape))), list[Box]()
        while waiting and gap:
            box = waiting.pop()
            near = next(
                (other for other in placed if other.rect.overlap(_grown(box.rect, gap))), None
            )
            if near is None:
                placed.append(box)
                continue
            placed.remove(near)
            (top, _, a, _), (_, bottom, _, b) = np.sort([box.rect, near.rect], 0).tolist()
            waiting.append(self._one_box(Rect(top, bottom, a, b), max(box.scans, near.scans)))
        return [box for box in waiting + placed if box.gain > -self._overhead]

    def dropped(self, boxes: list[Box]) -> np.ndarray:
        """The cells that are worth more dose, but were not worth a command."""
        left = self._need > 0
        for box in boxes:
            left[box.rect.area] = False
        return left

    def _plan(self, region: Rect) -> list[Box]:
        if (limit := self._best[region.area].sum() - self._overhead) <= 0:
            return []
        region = Rect.around(self._need[region.area] > 0).moved(region.top, region.a)
        if region not in self._plans:
            most = int(self._need[region.area].max())
            # A lower dose suits only a doubtful spot, and those are small.
            is_small = region.pixels * most < 4 * self._overhead
            tried = [step for step in self._gains if step == most or (is_small and step < most)]
            one = max((self._one_box(region, step) for step in tried), key=lambda box: box.gain)
            options = [[one] if one.gain > 0 else []]
            # Two boxes pay the overhead twice, so they beat one only if it wastes more than that.
            if (waste := (limit - one.gain) / max(self._overhead, 1e-9)) > 1:
                cuts = self._cuts(region)[: 2 if waste < self._breadth else 1]
                options += [self._plan(first) + self._plan(second) for first, second in cuts]
            self._plans[region] = max(options, key=lambda boxes: sum(box.gain for box in boxes))
        return self._plans[region]

    def _one_box(self, region: Rect, scans: int) -> Box:
        """The best box inside the region, found by trimming its sides in turn."""
        gain = self._gains[scans][region.area]
        top, bottom = _best_run(gain.sum(1))
        a, b = _best_run(gain[top:bottom].sum(0))
        top, bottom = _best_run(gain[:, a:b].sum(1))
        rect = Rect(top, bottom, a, b)
        worth = float(gain[rect.area].sum()) - self._overhead
        return Box(rect.moved(region.top, region.a), scans, worth)

    def _cuts(self, region: Rect) -> list[tuple[Rect, Rect]]:
        """The halves of the best cut each way, the more promising first."""
        need, cuts = self._need[region.area], []
        if (costs := _cut_costs(need)).size:
            at = region.top + 1 + int(costs.argmin())
            cuts.append((costs.min(), (region._replace(bottom=at), region._replace(top=at))))
        if (costs := _cut_costs(need.T)).size:
            at = region.a + 1 + int(costs.argmin())
            cuts.append((costs.min(), (region._replace(b=at), region._replace(a=at))))
        return [halves for _, halves in sorted(cuts)]


def _grown(rect: Rect, cells: int) -> Rect:
    return Rect(rect.top - cells, rect.bottom + cells, rect.a - cells, rect.b + cells)


def _best_run(values: np.ndarray) -> tuple[int, int]:
    """The non-empty run with the largest sum."""
    sums = np.zeros(len(values) + 1)
    np.cumsum(values, out=sums[1:])
    end = int((sums[1:] - np.minimum.accumulate(sums[:-1])).argmax()) + 1
    return int(sums[:end].argmin()), end


def _cut_costs(need: np.ndarray) -> np.ndarray:
    """For a cut below each row but the last: the dose that the two sides' bounding boxes take."""
    wanted = need > 0
    rows, columns = need.shape
    used, row = wanted.any(1), np.arange(rows)
    extents = np.where(
        used,
        [row + 1, -row, columns - wanted[:, ::-1].argmax(1), -wanted.argmax(1), need.max(1)],
        -(rows + columns),
    )
    above = np.maximum.accumulate(extents, 1)[:, :-1]
    below = np.maximum.accumulate(extents[:, ::-1], 1)[:, -2::-1]
    costs = sum((s[0] + s[1]) * (s[2] + s[3]) * s[4].astype(float) for s in (above, below))
    # A cut through a target costs a second command on it, and cuts near the edge make no headway.
    through = (np.minimum(need[1:], need[:-1])).sum(1)
    return costs + 8 * through + need.sum() * 0.5 * np.abs(row[1:] / rows - 0.5)

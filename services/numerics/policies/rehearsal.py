"""Runs a policy against a function instead of an instrument, and stores nothing.

Forecasts and the shared policy checks use it. Acquisitions go through `imaging.loop`.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from services.core.arrays import Arrays
from services.core.canvas import Canvas
from services.core.geometry import Rect
from services.numerics.policies.base import Answer, Ask, Policy, Situation, Step

type Scan = Callable[[int, Rect, int], np.ndarray]
"""Gives the pixels for (slice, rectangle in the frame, scans)."""


@dataclass(frozen=True)
class Rehearsed:
    """One sector of one slice."""

    slice: int
    sector: Rect
    canvas: Canvas
    steps: list[Step]

    @property
    def asks(self) -> list[Ask]:
        return [ask for step in self.steps for ask in (*step.asks, *step.meanwhile)]

    @property
    def carry(self) -> Arrays | None:
        return next((step.carry for step in self.steps[::-1] if step.carry is not None), None)

    @property
    def posterior(self) -> Arrays | None:
        return next((step.posterior for step in self.steps[::-1] if step.posterior), None)

    @property
    def tally(self) -> Counter[str]:
        sums = Counter[str]()
        for step in self.steps:
            sums.update(step.tally)
        return sums

    @property
    def warnings(self) -> list[str]:
        return [warning for step in self.steps for warning in step.warnings]


def rehearse(policy: Policy, scan: Scan, slices: int) -> Iterator[Rehearsed]:
    carried: dict[Rect, Arrays] = {}
    tally = Counter[str]()
    for index in range(slices):
        for sector in policy.sectors:
            before = carried.get(sector, {})
            result = rehearse_sector(policy.step, scan, index, sector, before, tally)
            tally.update(result.tally)
            carried[sector] = result.carry or {}
            yield result


def rehearse_sector(
    step: Callable[[Situation], Step],
    scan: Scan,
    index: int,
    sector: Rect,
    carried: Arrays,
    tally: Mapping[str, float] = frozendict(),
) -> Rehearsed:
    canvas, steps = Canvas(Rect.whole(sector.shape)), list[Step]()
    due: Sequence[Ask] = ()
    pending: Sequence[Ask] = ()
    while due or not steps:
        answers = [
            Answer(ask, scan(index, ask.rect.moved(sector.top, sector.a), ask.scans)) for ask in due
        ]
        for each in answers:
            canvas.add(each.ask.rect, each.pixels, each.ask.scans, each.ask.mask)
        state = steps[-1].state if steps else {}
        known = canvas, answers, pending, state, carried, len(steps), tally
        steps.append(step(Situation(index, sector, *known)))
        due, pending = [*pending, *steps[-1].asks], steps[-1].meanwhile
        if not due:
            due, pending = pending, ()
    return Rehearsed(index, sector, canvas, steps)

"""A sector that gets the full dose everywhere, and what `targeted` would have done with it.

That is a trial, one of the full slices that the user asked for, or a sector on which commands cost
more than adapting saves. The adaptive rounds are rehearsed on the full-dose image with noise put
back in, which keeps the sector's outlook current and shows what would have been skipped.
"""

from dataclasses import replace

import numpy as np

from dwellwise.wire.sessions import SessionSettings
from services.core.geometry import Rect
from services.numerics.policies.base import Situation, Step
from services.numerics.policies.rehearsal import rehearse_sector
from services.numerics.policies.targeted.adaptive import Adaptive
from services.numerics.policies.targeted.topups import SURVEY, TOP_UP
from services.numerics.posteriors import maps
from services.numerics.scorers.neural import NeuralScorer
from services.numerics.scorers.views import CELL, measure_levels, view_of


def whole_step(
    settings: SessionSettings, scorer: NeuralScorer, situation: Situation, with_survey: bool
) -> Step:
    """A survey of its own costs a command, and is the one way to measure a single scan's noise."""
    adaptive, full = Adaptive(settings, scorer, replace(situation, state={})), settings.full_scans
    layout, state = adaptive.layout, dict(situation.state)
    if not state:
        first = adaptive.terms.survey_scans() if with_survey else full
        asks = layout.asks(layout.allowed, SURVEY if with_survey else TOP_UP, first)
        return Step(asks, state={"whole": np.array(first)})
    image, first = situation.canvas.image(), int(state["whole"])
    if "levels" not in state:
        state["levels"] = np.array(measure_levels(image, first, layout.lit()))
        if asks := layout.asks(layout.allowed, TOP_UP, full - first):
            return Step(asks, state=state)

    levels = measure_levels(image, full, layout.lit())
    sigma = float(np.prod(state["levels"][1:]))
    rng = np.random.default_rng(situation.slice)

    def scan(_: int, rect: Rect, scans: int) -> np.ndarray:
        missing = sigma * max(1 / scans - 1 / full, 0) ** 0.5
        return image[rect.within(situation.sector).area] + rng.normal(0, missing, rect.shape)

    def step(rehearsed: Situation) -> Step:
        return Adaptive(settings, scorer, rehearsed).step()

    rehearsal = rehearse_sector(step, scan, situation.slice, situation.sector, situation.carried)
    if rehearsal.steps[-1].posterior is None:  # the sector is unfamiliar
        return Step(carry=rehearsal.carry, warnings=rehearsal.warnings)
    view = view_of(situation.canvas, levels._replace(noise=sigma / levels.contrast))
    posterior = maps.to_arrays(scorer.read(view), CELL)
    planned = rehearsal.canvas.scans[::CELL, ::CELL]
    targets = maps.PROBABILITIES[posterior["map"]] * layout.allowed
    missed = float(targets.sum(where=2 * planned < full))
    # A trial reports what adapting would have missed; any other full sector misses nothing.
    tally = {"covered_targets": float(targets.sum())}
    if settings.trial:
        tally = {"covered_targets": float(targets.sum()) - missed, "expected_elsewhere": missed}
    kept = posterior | {"planned": planned.astype(np.uint16)}
    return Step(carry=rehearsal.carry, posterior=kept, tally=tally)

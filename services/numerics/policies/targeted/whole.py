"""A sector that gets the full dose everywhere, and what `targeted` would have done with it.

That is a trial, one of the full slices that the user asked for, a check on a scorer that has missed
too much, or a sector on which commands cost more than adapting saves. The adaptive rounds are
rehearsed on the full-dose image with noise put back in, which keeps the sector's outlook current
and shows what would have been skipped.
"""

import math
from dataclasses import replace

import numpy as np

from dwellwise.wire.sessions import SessionSettings
from services.core.geometry import Rect
from services.numerics.debris import Changes
from services.numerics.policies.base import READING_S, Situation, Step
from services.numerics.policies.rehearsal import rehearse_sector
from services.numerics.policies.targeted.adaptive import adaptive_step
from services.numerics.policies.targeted.topups import FEWEST_TARGETS, SURVEY, TOP_UP
from services.numerics.policies.targeted.trust import Trust
from services.numerics.policies.targeted.work import Work
from services.numerics.posteriors import maps
from services.numerics.scorers.neural import NeuralScorer
from services.numerics.scorers.views import CELL, measure_levels, view_of

REHEARSAL_S = 4 * READING_S  # for a pixel
MOST_WAIT = 0.015  # the share of the time that rehearsals may take, where nobody asked for them


def whole_step(
    settings: SessionSettings,
    scorer: NeuralScorer,
    situation: Situation,
    with_survey: bool,
    is_check: bool,
) -> Step:
    """A survey of its own costs a command, and is the one way to measure a single scan's noise."""
    work, full = Work(settings, scorer, replace(situation, state={})), settings.full_scans
    layout, state = work.layout, dict(situation.state)
    if not state:
        first = work.terms.survey_scans() if with_survey else full
        asks = layout.asks(layout.allowed, SURVEY if with_survey else TOP_UP, first)
        return Step(asks, state={"whole": np.array(first), "is_check": np.array(is_check)})
    if int(state["whole"]) == full and not with_survey and not _is_rehearsed(settings, situation):
        return Step(
            carry={name: each for name, each in situation.carried.items() if each.ndim < 2}
            or work.outlook.to_arrays()
        )
    image, first = situation.canvas.image(), int(state["whole"])
    if "levels" not in state:
        state["levels"] = np.array(measure_levels(image, first, layout.lit()))
        state |= {"changes": np.array(situation.changes)} if situation.changes else {}
        if asks := layout.asks(layout.allowed, TOP_UP, full - first):
            return Step(asks, state=state)

    levels = measure_levels(image, full, layout.lit())
    sigma = float(np.prod(state["levels"][1:]))
    rng = np.random.default_rng(situation.slice)

    def scan(_: int, rect: Rect, scans: int) -> np.ndarray:
        missing = sigma * max(1 / scans - 1 / full, 0) ** 0.5
        return image[rect.within(situation.sector).area] + rng.normal(0, missing, rect.shape)

    def step(rehearsed: Situation) -> Step:
        changes = Changes(*state["changes"]) if "changes" in state else None
        return adaptive_step(Work(settings, scorer, replace(rehearsed, changes=changes)))

    place = situation.slice, situation.sector
    rehearsal = rehearse_sector(step, scan, *place, situation.carried, situation.tally)
    carry, rehearsed = rehearsal.carry or {}, rehearsal.posterior or {}
    spent = {"planned_s": sum(ask.seconds(settings.instrument) for ask in rehearsal.asks)}
    if "map" not in rehearsed:  # the scorer is no use here
        tally = spent if settings.trial else {}
        return Step(carry=carry, posterior=rehearsed, warnings=rehearsal.warnings, tally=tally)
    view = view_of(situation.canvas, levels._replace(noise=sigma / levels.contrast))
    posterior = maps.to_arrays(scorer.read(view), CELL)
    planned = rehearsal.canvas.scans[::CELL, ::CELL]
    targets = maps.PROBABILITIES[posterior["map"]] * layout.allowed
    missed = float(targets.sum(where=2 * planned < full))
    # A trial reports what adapting would have missed; any other full sector misses nothing.
    tally = {"covered_targets": float(targets.sum())}
    if settings.trial:
        tally = {"covered_targets": float(targets.sum()) - missed, "expected_elsewhere": missed}
        tally |= spent
    kept = posterior | {"planned": planned.astype(np.uint16), "doubt": rehearsed["doubt"]}
    trust, warnings = work.trust, []
    if is_check:
        tally["checks"] = 1
        share = missed / max(float(targets.sum()), FEWEST_TARGETS / CELL**2)
        trust = trust.checked(has_passed := share <= settings.miss_rate)
        outcome = "so it adapts again" if has_passed else "so it keeps the full dose"
        found = f"adapting would have missed about {share:.1%} of the targets in {situation.sector}"
        warnings = [f"{found}, {outcome}"]
    else:
        trust = replace(trust, alarm=Trust.from_arrays(carry).alarm)
    return Step(carry=carry | trust.to_arrays(), posterior=kept, warnings=warnings, tally=tally)


def _is_rehearsed(settings: SessionSettings, situation: Situation) -> bool:
    every = math.ceil(REHEARSAL_S / MOST_WAIT / settings.instrument.seconds(settings.full_scans, 0))
    return (situation.slice + 1) % every == 0

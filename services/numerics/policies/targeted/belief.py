"""The posterior of one sector and its doubt, from its answers so far and from the last slice."""

import numpy as np

from dwellwise.wire.targeted import Doubt
from services.core.arrays import Arrays
from services.core.geometry import Rect
from services.numerics import bins
from services.numerics.policies.base import Situation
from services.numerics.policies.targeted import doubt, memory
from services.numerics.posteriors import maps
from services.numerics.scorers.neural import NeuralScorer
from services.numerics.scorers.views import Levels, View, view_of

THIN = 0.35  # the most `Link.change` between slices on which no target ends at once
NOTHING = -12.0  # log-odds


def current_view(
    situation: Situation, state: Arrays, drift_px: int
) -> tuple[View, memory.Link | None]:
    view = view_of(situation.canvas, Levels(*state["levels"].tolist()))
    if "pixels" not in situation.carried:
        return view, None
    steady = bins.in_cells(state["ground"] == Doubt.FAMILIAR, view.pixels.shape)
    if "link" in state:
        rows, columns, change = state["link"].tolist()
        link = memory.Link(int(rows), int(columns), change)
    else:
        link = memory.link(situation.carried, view, drift_px, steady)
    return memory.with_last_pixels(view, situation.carried, link, steady), link


def believe(scorer: NeuralScorer, situation: Situation, state: Arrays, drift_px: int) -> Arrays:
    """The entries of `state` that a new reading changes; `log_odds` holds the posterior's codes."""
    view, link = current_view(situation, state, drift_px)
    readings, ground = int(state.get("readings", 0)), state["ground"]
    log_odds, strangeness = scorer.examine(view, turn=situation.slice + readings)
    last = situation.carried.get("doubt", np.zeros_like(ground))
    found = odd = np.zeros(ground.shape, bool)
    if not readings or state["odd"].any() or (state["doubt"] > Doubt.CHANGED).any():
        found, odd = doubt.unfamiliar(strangeness(), view, ground, last)
    now = ground.copy()
    for area in bins.areas(found):
        is_cover = np.maximum(ground == Doubt.COVERED, last == Doubt.COVERED)[area].mean() > 0.3
        now[area & (ground != Doubt.COVERED)] = Doubt.COVERED if is_cover else Doubt.UNFAMILIAR
    kept: Arrays = {"readings": np.array(readings + 1), "doubt": now, "odd": odd}
    if link:
        before = memory.last_posterior(situation.carried, link)
        if link.change < THIN:
            lost = doubt.vanished(log_odds, before) & (ground != Doubt.UNJUDGED)
            lost |= state.get("doubt", ground) == Doubt.VANISHED
            now[lost & ~np.isin(now, doubt.FULLY_DOSED)] = Doubt.VANISHED
        # What is dosed anyway needs no memory, and only its own pixels can say what is there.
        is_dosed = bins.in_cells(np.isin(now, doubt.FULLY_DOSED), log_odds.shape)
        log_odds = np.where(is_dosed, log_odds, memory.with_last_posterior(log_odds, before, link))
        kept["link"] = np.array([link.rows, link.columns, link.change])
    for area in bins.areas(now == Doubt.FEATURELESS):
        inside = bins.in_cells(bins.grown(area, -2), log_odds.shape)
        if np.count_nonzero(inside & (log_odds > 0)) > 0.02 * np.count_nonzero(inside):
            now[area] = Doubt.FAMILIAR  # large targets may be flat too
        else:
            log_odds[inside & (log_odds < 0)] = NOTHING
    return kept | {"log_odds": maps.quantise(log_odds)}


def audited(scorer: NeuralScorer, view: View, state: Arrays, places: list[Rect]) -> np.ndarray:
    """The posterior's codes, with these rectangles of cells read again."""
    codes = state["log_odds"].copy()
    is_empty = bins.in_cells(state["doubt"] == Doubt.FEATURELESS, codes.shape)
    for place, log_odds in zip(places, scorer.read_places(view, places), strict=True):
        log_odds[is_empty[place.area] & (log_odds < 0)] = NOTHING
        codes[place.area] = maps.quantise(log_odds)
    return codes


def fallen(situation: Situation, state: Arrays) -> np.ndarray:
    """What has turned strange at once. On thick slices, that is all the sign that debris gives."""
    found = np.zeros(state["doubt"].shape, bool)
    if "link" in state and state["link"][2] >= THIN:
        was_familiar = bins.grown(situation.carried["doubt"] == Doubt.FAMILIAR, -4)
        for area in bins.areas(state["doubt"] == Doubt.UNFAMILIAR):
            found |= area & was_familiar[area].all() & (area.mean() < 0.5)
    return found


def uncovered(situation: Situation, state: Arrays) -> np.ndarray:
    """The doubt to carry on. A cover counts no more if the last slice's targets show through it."""
    now = state["doubt"].copy()
    if "log_odds" in situation.carried:
        old, new = (
            each["log_odds"][:: bins.BIN, :: bins.BIN] > 0 for each in (situation.carried, state)
        )
        for area in bins.areas(
            (now == Doubt.COVERED) & (situation.carried["doubt"] == Doubt.FAMILIAR)
        ):
            if (old & new)[area].sum() > 0.7 * (old | new)[area].sum() + 0.05 * area.sum():
                now[area] = Doubt.CHANGED
    return now

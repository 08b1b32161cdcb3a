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


def own_view(situation: Situation, state: Arrays) -> View:
    return view_of(situation.canvas, Levels(*state["levels"].tolist()))


def linked(
    situation: Situation, state: Arrays, view: View, drift_px: int
) -> tuple[View, memory.Link | None]:
    """The view with the last slice's pixels in it."""
    if "pixels" not in situation.carried:
        return view, None
    steady = bins.in_cells(state["ground"] == Doubt.FAMILIAR, view.pixels.shape)
    if "link" in state:
        rows, columns, change = state["link"].tolist()
        link = memory.Link(int(rows), int(columns), change)
    else:
        link = memory.link(situation.carried, view, drift_px, steady)
    return memory.with_last_pixels(view, situation.carried, link, steady), link


def believe(
    scorer: NeuralScorer,
    situation: Situation,
    state: Arrays,
    view: View,
    drift_px: int,
    where: np.ndarray | None,
) -> tuple[Arrays, View]:
    """The entries of `state` that a new reading changes, and the view that it read.

    `log_odds` holds the posterior's codes. Unless the tissue is in doubt, only the surroundings
    of the cells `where` are read.
    """
    view, link = linked(situation, state, view, drift_px)
    readings, ground = int(state.get("readings", 0)), state["ground"]
    strange = Doubt.UNFAMILIAR, Doubt.COVERED
    is_in_doubt = not readings or state["odd"].any() or np.isin(state["doubt"], strange).any()
    where = None if is_in_doubt else where
    log_odds, strangeness = scorer.examine(view, situation.slice + readings, where)
    last = situation.carried.get("doubt", np.zeros_like(ground))
    found = odd = np.zeros(ground.shape, bool)
    if is_in_doubt:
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
        own, log_odds = log_odds, memory.with_last_posterior(log_odds, before, link)
        if (is_dosed := np.isin(now, doubt.FULLY_DOSED)).any():
            np.copyto(log_odds, own, where=bins.in_cells(is_dosed, own.shape))
        kept["link"] = np.array([link.rows, link.columns, link.change])
    if where is not None and (is_unread := np.isnan(log_odds)).any():
        log_odds = np.where(is_unread, maps.dequantise(state["log_odds"]), log_odds)
    for area in bins.areas(now == Doubt.FEATURELESS):
        inside = bins.in_cells(bins.grown(area, -2), log_odds.shape)
        if np.count_nonzero(inside & (log_odds > 0)) > 0.02 * np.count_nonzero(inside):
            now[area] = Doubt.FAMILIAR  # large targets may be flat too
        else:
            log_odds[inside & (log_odds < 0)] = NOTHING
    return kept | {"log_odds": maps.quantise(log_odds)}, view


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

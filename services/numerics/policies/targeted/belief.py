"""The posterior of one sector, from its answers so far and from the last slice."""

import numpy as np

from services.core.arrays import Arrays
from services.numerics.policies.base import Situation
from services.numerics.policies.targeted import memory
from services.numerics.posteriors import maps
from services.numerics.scorers.neural import NeuralScorer
from services.numerics.scorers.views import Levels, View, view_of


def current_view(
    situation: Situation, state: Arrays, drift_px: int
) -> tuple[View, memory.Link | None]:
    view = view_of(situation.canvas, Levels(*state["levels"].tolist()))
    if "pixels" not in situation.carried:
        return view, None
    if "link" in state:
        rows, columns, change = state["link"].tolist()
        link = memory.Link(int(rows), int(columns), change)
    else:
        link = memory.link(situation.carried, view, drift_px)
    return memory.with_last_pixels(view, situation.carried, link), link


def believe(scorer: NeuralScorer, situation: Situation, state: Arrays, drift_px: int) -> Arrays:
    """The entries of `state` that a new reading changes; `log_odds` holds the posterior's codes."""
    view, link = current_view(situation, state, drift_px)
    readings = int(state.get("readings", 0))
    log_odds = scorer.read(view, turn=situation.slice + readings)
    kept: Arrays = {"readings": np.array(readings + 1)}
    if link:
        log_odds = memory.with_last_posterior(log_odds, situation.carried, link)
        kept["link"] = np.array([link.rows, link.columns, link.change])
    return kept | {"log_odds": maps.quantise(log_odds)}

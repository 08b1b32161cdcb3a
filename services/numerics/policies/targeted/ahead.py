"""Keeps the beam busy while a survey is scored, on the targets that the last slice was sure of.

They get the ladder's top rung first. The lower rungs follow the new posterior, so a wrong guess
costs dose or some noise, and never a miss.
"""

import numpy as np

from services.core.arrays import Arrays
from services.numerics.policies.base import Ask
from services.numerics.policies.targeted import audit, lots
from services.numerics.policies.targeted.ladder import worth_climbing
from services.numerics.policies.targeted.topups import TOP_UP
from services.numerics.policies.targeted.work import Work


def planned(work: Work, change: float, alarm: float) -> Arrays:
    """What a closing sector carries to the next slice for it, if it is worth doing."""
    if not work.terms.scanning_ahead_pays(change):
        return {}
    top, drawn = work.full // 2, lots.draw_ahead(work, alarm)
    dose = np.array(work.full - top)
    cells = worth_climbing(work.aimed(work.p), dose, np.array([top]), work.price)
    return drawn | {"ahead": cells | audit.Patches(work.layout).cells(drawn["weights"] > 0)}


def asks(work: Work) -> list[Ask]:
    """To follow the survey. It notes their cells in the state."""
    carried, layout = work.situation.carried, work.layout
    if work.situation.is_restart:  # the damage limit must leave room for one more
        return []
    if "ahead" not in carried or 2 * work.state["survey"] > work.full // 2:
        return []
    cells = (carried["ahead"] | layout.required) & layout.allowed
    if found := layout.asks(cells, TOP_UP, work.full // 2):
        work.state["ahead"] = cells
    return found

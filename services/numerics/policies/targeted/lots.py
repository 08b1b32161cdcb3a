"""Chooses a sector's audit patches: after its survey, or a slice ahead for a scan made ahead."""

import zlib

import numpy as np

from services.core.arrays import Arrays
from services.numerics.policies.targeted import audit
from services.numerics.policies.targeted.layout import with_margin
from services.numerics.policies.targeted.topups import Round
from services.numerics.policies.targeted.work import Work


def draw_now(work: Work, round: Round) -> None:
    """Among the patches that the first round leaves alone. It sets the state's `weights`."""
    state, layout, carried = work.state, work.layout, work.situation.carried
    touched = ~layout.allowed
    for ask in round.every_ask:
        touched[layout.area(ask.rect)] |= layout.cells(ask)
    touched = with_margin(touched, 2 * work.instrument.drift_px)
    patches = audit.Patches(layout)
    skipped, expected = patches.sums(touched) == 0, patches.sums(work.p)
    if work.instrument.masks and len(state["doses"]) > 2:
        # A weak scorer looks everywhere, and would leave no patch to audit it on.
        skipped |= (expected <= np.quantile(expected, 0.25)) & (patches.sums(~layout.allowed) == 0)
    state["drawable"], state["expected"] = skipped, audit.as_shares(expected, skipped)
    state["suspected"] = audit.as_shares(state["suspected"], skipped)
    if "ahead" in state and not work.trouble():
        skipped = skipped & carried["drawable"]
        state["weights"] = carried["weights"] * skipped
    else:
        state["weights"] = _draw(work, max(work.trust.alarm, work.trouble()), "now")
    state["skipped"], state["expected_skipped"] = skipped, expected[skipped].sum()


def draw_ahead(work: Work, alarm: float) -> Arrays:
    return {"drawable": work.state["drawable"], "weights": _draw(work, alarm, "ahead")}


def _draw(work: Work, alarm: float, when: str) -> np.ndarray:
    state, own_command = work.state, not work.instrument.masks
    each = audit.Patches(work.layout).pixels * work.full / work.situation.sector.pixels
    usual_cost = max(work.terms.cost, work.full / 12)  # a blind scorer costs little
    count = audit.draws(alarm, (each + own_command * work.terms.overhead) / usual_cost)
    # The survey's noise is a source of chance that a resumed run finds again.
    rng = np.random.default_rng(zlib.crc32(state["levels"].tobytes() + when.encode()))
    return audit.draw(state["suspected"], state["expected"], count, rng)

"""A sector's last account of a slice, and what it carries to the next."""

from collections.abc import Sequence

import numpy as np

from services.core.geometry import Rect
from services.numerics import bins
from services.numerics.policies.base import Ask, Step
from services.numerics.policies.targeted import ahead, audit, doubt, memory
from services.numerics.policies.targeted.belief import audited, linked, own_view, uncovered
from services.numerics.policies.targeted.outlook import Outlook
from services.numerics.policies.targeted.work import Work
from services.numerics.posteriors import maps
from services.numerics.scorers.views import Levels

FIND = "the audit found a likely target in {}, which the survey had written off"


def saved_for_last(work: Work, asks: Sequence[Ask]) -> Ask | None:
    """The longest of these, if the account can be made while the beam scans it.

    From half the dose up, more scans tell the scorer no more.
    """
    if not work.instrument.masks or not asks or len(asks) + len(work.situation.pending) < 2:
        return None
    longest = max(asks, key=lambda ask: ask.pixel_scans)
    return longest if 2 * longest.scans <= work.full + 1 else None


def close(work: Work) -> Step:
    state, situation = work.state, work.situation
    if situation.pending and "closes_early" not in state:
        return Step(state=state, scores=work.answer_scores())
    patches, sector = audit.Patches(work.layout), situation.sector
    drawn = patches.rects(state["weights"] > 0, sector)
    view, doubted = own_view(situation, state), np.isin(state["doubt"], doubt.FULLY_DOSED)
    if state["readings"] == 1 and work.may_look():
        view = work.believe(view, state["dose"] > state["survey"])
    elif doubted.any() or not patches.are_cheap(len(drawn)):
        where = bins.in_cells(doubted, work.layout.shape) | patches.cells(state["weights"] > 0)
        view = work.believe(view, where)
    else:  # of the rest, the last reading said enough
        view = linked(situation, state, view, work.instrument.drift_px)[0]
        if places := [work.layout.in_cells(Rect(*each).within(sector)) for each in drawn.tolist()]:
            state["log_odds"] = audited(work.scorer, view, state, places)
    covered = state["dose"] >= (work.full + 1) // 2
    tally, finds = audit.account(patches, work.p, covered, state)
    said = doubt.warnings(state["doubt"], situation.carried.get("doubt"), sector)
    said += [FIND.format(Rect(*each)) for each in patches.rects(finds, sector).tolist()[:3]]
    trust = work.trust.after(tally, work.trouble(), work.settings.miss_rate)
    tally["flags"] = int(trust.is_lost and not work.trust.is_lost)
    seen = Outlook(
        # Left to itself, an empty sector would come to price its faintest doubts as targets.
        census=0.9 * maps.census(state["log_odds"]) + 0.1 * work.scorer.census,
        noise=Levels(*state["levels"].tolist()).noise,
        cost=float(state["spent"]),
        change=float(state["link"][2]) if "link" in state else 0.0,
    )
    carry = work.outlook.after(seen).to_arrays() | memory.remember(view, state["log_odds"])
    carry |= trust.to_arrays() | ahead.planned(work, seen.change, trust.alarm)
    return Step(
        state={"last_scores": np.array(work.scores(situation.pending))},
        carry=carry | {"doubt": uncovered(situation, state)},
        posterior=work.posterior(1) | {"audited": drawn},
        scores=work.answer_scores(),
        warnings=said,
        tally=tally,
    )

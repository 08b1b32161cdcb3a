"""One sector of one slice: the survey, rounds of scoring and topping up, and the closing."""

import math
from dataclasses import astuple, replace

import numpy as np

from dwellwise.wire.targeted import Doubt
from services.numerics import bins
from services.numerics.policies.base import SERVER_S, Step
from services.numerics.policies.targeted import ahead, aim, audit, doubt, lots
from services.numerics.policies.targeted.belief import fallen, own_view
from services.numerics.policies.targeted.closing import close, saved_for_last
from services.numerics.policies.targeted.ground import read_ground
from services.numerics.policies.targeted.pricing import OVER_BUDGET, Price
from services.numerics.policies.targeted.survey import is_foreign, tissue_levels
from services.numerics.policies.targeted.topups import AUDIT, SURVEY, Round, TopUps
from services.numerics.policies.targeted.unread import Unread
from services.numerics.policies.targeted.work import Work

TROUBLED_PRICE = 1.8
HALVINGS = 8
BOX_LINES = 100  # of a usual box


def adaptive_step(work: Work) -> Step:
    step, situation = _step(work), work.situation
    landed = aim.learnt(situation.tally, situation.answers, work.instrument.drift_px)
    return replace(step, tally=step.tally | landed)


def _step(work: Work) -> Step:
    state = work.state
    if not state:
        return _survey(work)
    if "last_scores" in state:
        return Step(scores=state["last_scores"].tolist())
    if "is_unread" in state:
        return _unread(work).close(state)
    if "levels" not in state:
        return _first_round(work)
    if "rung" in state:
        work.believe(own_view(work.situation, state), state["dose"] > state["survey"])
        return _with_debris(work, _round(work, []))
    return close(work)


def _survey(work: Work) -> Step:
    scans, dose = work.terms.survey_scans(), np.zeros(work.layout.shape, np.uint16)
    work.state = {"survey": np.array(scans), "spent": np.array(0.0), "dose": dose}
    asks, meanwhile = work.layout.asks(work.layout.allowed, SURVEY, scans), ahead.asks(work)
    work.order([*asks, *meanwhile])
    return Step(asks, meanwhile, work.state)


def _first_round(work: Work) -> Step:
    situation, state, survey = work.situation, work.state, int(work.state["survey"])
    ground = read_ground(situation, work.instrument)
    judged, texture = ground.doubt != Doubt.UNJUDGED, work.scorer.texture
    room = work.terms.allowance - float(state["spent"]) - work.terms.overhead
    state["ground"], levels = tissue_levels(
        situation.canvas, survey, work.layout.lit(), ground.doubt, texture
    )
    if not ground.has_tissue or not levels.contrast:
        return _unread(work).blank(judged, survey, room)
    state["levels"] = np.array(levels)
    work.believe(view := own_view(situation, state))
    is_empty = state["ground"] == Doubt.FEATURELESS
    if is_foreign(view, state["doubt"], texture):
        if not is_empty.any():
            return _unread(work).foreign(judged, survey, room)
        state["ground"][judged & ~is_empty] = Doubt.UNFAMILIAR
        state["doubt"] = state["ground"]
    state["suspected"] = audit.suspicion(work.layout, view, work.p, state["doubt"])
    state["doses"], price = work.terms.doses_and_price(survey, "ahead" in state)
    state["shaded"] = doubt.shaded(view, state["doubt"])
    if doubt.is_troubled(state) and not work.settings.time_budget_h:
        price = price.scaled(TROUBLED_PRICE)
    state["price"], state["rung"] = np.array(astuple(price)[1:]), np.array(0)
    step = _round(work, [] if price.keeps_quality else [OVER_BUDGET])
    return _with_debris(work, step, ground.debris & (state["ground"] != Doubt.FAMILIAR))


def _with_debris(work: Work, step: Step, blank: np.ndarray | bool = False) -> Step:
    """It is reported once."""
    debris = fallen(work.situation, work.state) | blank
    if not debris.any() or "has_debris" in work.state:
        return step
    state = step.state | {"has_debris": np.array(True)}
    return replace(step, state=state, debris=bins.place(debris, work.situation.sector))


def _unread(work: Work) -> Unread:
    carry = work.outlook.to_arrays() | replace(work.trust, alarm=1).to_arrays()
    return Unread(work.settings, work.situation, work.layout, work.scorer.noise, carry)


def _round(work: Work, warnings: list[str]) -> Step:
    state, price = work.state, work.price
    top_ups = TopUps(
        work.layout,
        work.aimed(doubt.worth(work.p, state)),
        state["dose"],
        state["doses"],
        int(state.pop("rung")),
        work.instrument,
        work.may_look(),
        state.get("ahead"),
        work.terms.overhead,
    )
    round = _plan(work, top_ups, price)
    if top_ups.rung == 0:
        round = _with_audit(work, round, top_ups, price)
    room = work.terms.allowance - float(state["spent"])
    if room < math.inf and work.cost(round.every_ask) > room:
        round, warnings = _within(work, top_ups, room), [OVER_BUDGET]
    work.order(round.every_ask)
    if not round.every_ask and not work.situation.pending:
        closing = close(work)
        return replace(closing, warnings=[*warnings, *closing.warnings])
    if round.next_rung is not None:
        state["rung"] = np.array(round.next_rung)
    elif last := saved_for_last(work, round.asks):
        round = Round([ask for ask in round.asks if ask is not last], None, [last])
        state["closes_early"] = np.array(True)
    posterior, scores = work.posterior(2), work.answer_scores()
    return Step(round.asks, round.meanwhile, state, None, posterior, scores, warnings)


def _within(work: Work, top_ups: TopUps, room: float) -> Round:
    """The round at the highest price that the time budget has room for, by bisection."""
    price = replace(work.price, keeps_quality=False)
    if not work.instrument.masks:  # half the dose in fewer boxes, sooner than a quarter in all
        price = replace(price, miss=max(price.miss, 2 * price.error))
    best, low, high = None, 1 / price.error, 1.0
    for _ in range(HALVINGS):
        round = _plan(work, top_ups, price.scaled(factor := math.sqrt(low * high)))
        if work.cost(round.every_ask) <= room:
            best, low = round, factor
        else:
            high = factor
    return best or _plan(work, top_ups, price.scaled(low))


def _plan(work: Work, top_ups: TopUps, price: Price) -> Round:
    state, instrument, forced = work.state, work.instrument, work.layout.required
    if "weights" in state and state["weights"].any():
        forced = forced | audit.Patches(work.layout).cells(state["weights"] > 0)
    if instrument.masks:
        return top_ups.masks(price, forced, bool(np.isin(state["doubt"], doubt.FULLY_DOSED).any()))
    command_s = instrument.seconds(0, 1, BOX_LINES) + SERVER_S / 2  # boxes go in batches
    overhead_px = command_s / instrument.seconds(1, 0)
    return top_ups.boxes(price, forced, overhead_px, work.settings.miss_rate)


def _with_audit(work: Work, round: Round, top_ups: TopUps, price: Price) -> Round:
    """Draw among patches that the first round leaves alone, and give them the full dose."""
    state = work.state
    lots.draw_now(work, round)
    if not state["weights"].any():
        return round
    if work.instrument.masks:
        return _plan(work, top_ups, price)
    drawn = audit.Patches(work.layout).cells(state["weights"] > 0)
    asks = work.layout.asks(drawn, AUDIT, work.full - int(state["survey"]))
    # Should the audit find a target, one more round can still scan the rest of it.
    if round.next_rung is None:
        return Round(asks, 1, round.asks)
    return replace(round, asks=[*round.asks, *asks])

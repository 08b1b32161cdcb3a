"""The targeted policy on instruments that scan faster than the scorer reads."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dwellwise.wire.instruments import Noise
from dwellwise.wire.sessions import SessionRequest
from harness.servers import external
from services.core.geometry import Rect
from services.numerics.noise import noisy_mean
from services.numerics.policies.base import HURRIED, Answer, Ask
from services.numerics.policies.catalogue import make_policy
from services.numerics.policies.rehearsal import rehearse, rehearse_sector
from services.numerics.policies.sectors import chosen_side, sectors_of
from services.numerics.policies.targeted import aim
from services.numerics.policies.targeted.topups import TOP_UP
from services.numerics.scorers import windows
from services.numerics.scorers.catalogue import builtin_scorer
from services.numerics.scorers.views import View
from services.simulators.tissue import SyntheticTissue

FRAME, FULL = Rect(0, 512, 0, 512), 80
QUIET = Noise(slope=0.18, intercept=19)
TISSUE, OTHER = SyntheticTissue(0), SyntheticTissue(1)


def policy_for(full_scans=FULL, always=(), **declared):
    declared = {"masks": True, "scan_time_ns": 25, "command_overhead_ms": 1} | declared
    request = SessionRequest(
        instrument=external(512, 512, **declared), full_scans=full_scans, always=list(always)
    )
    return make_policy(request, builtin_scorer("neural"))


def scanner(face=lambda n: TISSUE.window(n, FRAME), noise=QUIET):
    rng = np.random.default_rng(0)
    return lambda n, rect, scans: noisy_mean(face(n)[rect.area], scans, noise, rng)


def test_the_beam_has_work_while_the_survey_is_scored_and_the_account_is_made():
    for each in list(rehearse(policy_for(), scanner(), 4))[1:]:
        survey, first, closing, last = each.steps
        targets = TISSUE.targets(each.slice, FRAME)
        (ahead,) = survey.meanwhile
        assert (ahead.mask & targets[ahead.rect.area]).sum() > 0.8 * targets.sum()
        assert first.meanwhile
        assert closing.carry is not None
        assert (last.carry, last.posterior) == (None, None)
        assert (each.canvas.scans[targets] >= FULL / 2).mean() > 0.98
        assert each.canvas.scans.max() == FULL
        for patch in each.posterior["audited"].tolist():
            assert (each.canvas.scans[Rect(*patch).area] == FULL).all()


@pytest.mark.parametrize("full", [80, 81])
@pytest.mark.parametrize(
    "face", [OTHER.window(2, FRAME), 255.0 - TISSUE.window(2, FRAME)], ids=["moved", "foreign"]
)
def test_a_wrong_guess_ahead_loses_no_target_and_overdoses_nothing(face, full):
    corner = {"top": 0, "bottom": 40, "a": 0, "b": 40}
    scan = scanner(lambda n: face if n == 2 else TISSUE.window(n, FRAME))
    *_, last = rehearse(policy_for(full, [corner]), scan, 3)

    assert last.steps[0].meanwhile
    assert (last.canvas.scans[OTHER.targets(2, FRAME)] == full).mean() > 0.9
    assert (last.canvas.scans[:40, :40] == full).all()
    assert last.canvas.scans.max() == full


def test_a_slow_beam_looks_twice_until_it_is_timed_waiting():
    policy, scan = policy_for(600, command_overhead_ms=10), scanner(noise=Noise())
    for tally, hurries in (({}, False), ({HURRIED: 1}, True)):
        carried = {}
        for index in range(3):
            result = rehearse_sector(policy.step, scan, index, FRAME, carried, tally)
            carried = result.carry
        assert bool(result.steps[0].meanwhile) == hurries
        assert ("rung" in result.steps[1].state) != hurries


def test_slow_rectangles_leave_no_target_out_to_save_a_command():
    policy = policy_for(masks=False, command_overhead_ms=20)
    for each in rehearse(policy, scanner(), 3):
        assert (each.canvas.scans[TISSUE.targets(each.slice, FRAME)] >= FULL / 2).mean() > 0.98


def test_rectangles_too_slow_for_lone_targets_get_one_command_and_no_reading():
    for each in rehearse(policy_for(masks=False, command_overhead_ms=250), scanner(), 2):
        assert [ask.scans for ask in each.asks] == [FULL]
        assert each.posterior is None


def test_a_steady_drift_is_aimed_ahead_of_and_costs_no_margin():
    p, tally = np.zeros((20, 20), np.float32), Counter()
    p[10, 10] = 1
    assert np.count_nonzero(aim.aimed(p, aim.landings(tally, 4))) == 25
    for _ in range(20):
        tally.update(aim.learnt(tally, [Answer(Ask(FRAME, TOP_UP, 9), None, (2, -4))], 4))
    assert np.argwhere(aim.aimed(p, aim.landings(tally, 4))).tolist() == [[9, 12]]


@pytest.mark.parametrize(
    ("overhead_ms", "full_scans", "sectors"), [(20, 80, 2), (800, 80, 1), (20, 1200, 4)]
)
def test_costlier_commands_get_larger_sectors(overhead_ms, full_scans, sectors):
    sem = external(3072, 4096, masks=True, scan_time_ns=25, command_overhead_ms=overhead_ms)
    request = SessionRequest(instrument=sem, full_scans=full_scans)
    request = request.model_copy(update={"tile_px": chosen_side(request)})
    assert len(sectors_of(request, 32)) == sectors


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.integers(1, 32768), st.integers(1, 32768), st.sampled_from([1, 7, 224, 8160]))
def test_the_largest_sectors_fit_a_question(height, width, grid):
    request = SessionRequest(instrument=external(height, width), tile_px=4096)
    sectors = sectors_of(request, grid)
    assert sum(each.pixels for each in sectors) == height * width
    assert grid > 4096 or max(each.pixels for each in sectors) <= 2**24


@pytest.mark.parametrize("mirror", [0, 3])
def test_windows_read_as_one_pass_does_and_only_where_asked(monkeypatch, mirror):
    image = TISSUE.window(0, Rect(0, 400, 0, 1400))[::2, ::2].astype(np.float32)
    view = View((image - image.mean()) / image.std(), np.full_like(image, 0.1))
    network, where = builtin_scorer("neural").networks[0], np.zeros(image.shape, bool)
    where[5, 5] = True
    scores = windows.run_network(network, view, mirror)[0]
    corner = windows.run_network(network, view, mirror, where)[0]
    monkeypatch.setattr(windows, "WHOLE", 1000)

    assert ((scores > 0) == (windows.run_network(network, view, mirror)[0] > 0)).mean() > 0.998
    np.testing.assert_array_equal(corner[:, :200], scores[:, :200])
    assert np.isnan(corner[:, 400:]).all()


def test_a_tight_budget_for_rectangles_is_spent_and_keeps_most_targets():
    sem = external(512, 512, command_overhead_ms=20)
    request = SessionRequest(instrument=sem, slices=4, time_budget_h=4 * 1.4 / 3600)
    policy = make_policy(request, builtin_scorer("neural"))
    for each in rehearse(policy, scanner(noise=Noise()), 4):
        assert 1 < sum(ask.seconds(request.instrument) for ask in each.asks) <= 1.4
        assert (each.canvas.scans[TISSUE.targets(each.slice, FRAME)] >= 300).mean() > 0.7

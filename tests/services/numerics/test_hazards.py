"""The targeted policy on blocks that charge, collect debris and end in resin."""

from collections import Counter
from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from dwellwise.wire.instruments import Noise, Simulated
from dwellwise.wire.sessions import SessionRequest
from dwellwise.wire.targeted import Doubt
from harness.blind import HalfBlind
from services.core.canvas import Canvas
from services.core.geometry import Rect, unbin
from services.numerics import bins, debris, recut
from services.numerics.noise import noisy_mean, paper_noise, scan_sigma
from services.numerics.policies.catalogue import make_policy
from services.numerics.policies.rehearsal import rehearse
from services.numerics.policies.targeted.missed import missed_share
from services.numerics.scorers.catalogue import builtin_scorer
from services.simulators.hazards import Block
from services.simulators.tissue import SyntheticTissue

FRAME, SLICES = Rect(0, 512, 0, 512), 4
tissue = cache(SyntheticTissue)
DEPTH = ndimage.distance_transform_edt(np.pad(tissue(0).targets(2, FRAME)[100:-100, 100:-100], 100))
ROW, COLUMN = divmod(int(DEPTH.argmax()), FRAME.b)
ON_A_TARGET = {"row": ROW, "column": COLUMN}
DISTANCE = np.hypot(*(np.indices(FRAME.shape) - np.array([ROW, COLUMN])[:, None, None]))


class Run:
    def __init__(self, *hazards, edit=None, scorer=None, slices=SLICES, seed=0, **settings):
        declared = {"height": 512, "width": 512, "command_overhead_ms": 10, "hazards": hazards}
        sem = Simulated(**declared, masks=settings.pop("masks", True))
        request = SessionRequest(instrument=sem, slices=slices, **settings)
        block, rng = Block(sem, tissue(seed)), np.random.default_rng(seed)
        faces = [block.window(n, FRAME).astype(np.float32) for n in range(slices)]
        faces = [edit(n, face) for n, face in enumerate(faces)] if edit else faces

        def scan(index, rect, scans):
            return noisy_mean(faces[index][rect.area], scans, Noise(), rng)

        policy = make_policy(request, scorer or builtin_scorer("neural"))
        self.slices = list(rehearse(policy, scan, slices))
        self.scans = np.array([each.canvas.scans for each in self.slices])
        self.targets = np.array(
            [tissue(seed).targets(n, FRAME) & ~block.resin(n, FRAME) for n in range(slices)]
        )
        self.missed = (self.scans[self.targets] < 300).sum() / max(self.targets.sum(), 1)
        self.debris = [each.slice for each in self.slices if any(s.debris for s in each.steps)]
        tally = Counter()
        for each in self.slices:
            tally.update(each.tally)
        self.share = missed_share(tally, request.miss_rate)

    def doubt(self, slice):
        return unbin(self.slices[slice].posterior["doubt"], 8, FRAME.shape)

    def said(self, slice):
        return " ".join(self.slices[slice].warnings)


def half_blind(since=0):
    return HalfBlind(**vars(builtin_scorer("neural")), since=since)


@pytest.mark.parametrize("seed", range(3))
def test_a_clean_block_raises_no_doubt(seed):
    run = Run(seed=seed)
    assert all((run.doubt(n) == Doubt.FAMILIAR).mean() > 0.99 for n in range(SLICES))
    assert run.debris == []
    assert [any(step.is_new_face for step in each.steps) for each in run.slices] == [0, 1, 1, 1]
    assert run.share.low <= run.missed <= run.share.high < 0.15
    assert not run.share.flagged


@pytest.mark.parametrize("at", [0, 2])
@pytest.mark.parametrize(
    "hazard",
    [
        {"kind": "charging", "radius_px": 50},
        {"kind": "charging", "radius_px": 150, "level": -70},
        {"kind": "shadow", "radius_px": 120},
    ],
    ids=["glow", "darkening", "shadow"],
)
def test_slow_changes_of_brightness_and_contrast_cost_neither_targets_nor_dose(hazard, at):
    run = Run(hazard | ON_A_TARGET | {"at": at})
    assert run.missed < 0.015
    assert run.scans.mean() < 1.3 * Run().scans.mean()
    assert run.debris == []


@pytest.mark.parametrize("masks", [True, False])
@pytest.mark.parametrize(("at", "level"), [(0, 200), (0, 175), (2, 215)])
def test_resin_gets_the_least_dose(at, level, masks):
    run = Run({"kind": "resin", "at": at, "level": level}, masks=masks)
    assert run.missed < 0.02
    assert np.median(run.scans[3, 380:]) == run.scans[3].min()
    assert (run.scans[3, 380:] > run.scans[3].min()).mean() < 0.1
    assert (run.doubt(3)[380:] == Doubt.FEATURELESS).mean() > 0.95
    assert (run.doubt(3)[:280] == Doubt.FAMILIAR).mean() > 0.95
    assert ["featureless" in run.said(n) for n in range(SLICES)] == [n == at for n in range(SLICES)]


def test_a_frame_of_resin_alone_gets_the_full_dose_once():
    run = Run({"kind": "resin", "at": 0, "row": 0, "radius_px": 9999}, slices=3)
    assert [each.mean() < 20 for each in run.scans] == [False, True, True]
    assert "featureless even at the full dose" in run.said(0)


@pytest.mark.parametrize("masks", [True, False])
@pytest.mark.parametrize(
    ("at", "level", "radius"),
    [(0, 300, 110), (0, 300, 60), (1, 10, 50), (1, 150, 110), (1, 200, 70)],
)
def test_a_saturated_or_covered_patch_is_not_taken_for_resin(at, level, radius, masks):
    def cover(n, face):
        return np.where((radius > DISTANCE) & (n >= at), level, face)

    run = Run(edit=cover, masks=masks)
    assert (run.scans[at:, radius > DISTANCE] >= 300).mean() > 0.95
    assert (run.doubt(3)[radius - 16 > DISTANCE] >= Doubt.UNFAMILIAR).all()
    assert run.scans[3].mean() < 300
    assert run.debris == [at] * at
    assert "gets the full dose" in run.said(3)


@pytest.mark.parametrize("at", [0, 2])
def test_a_small_strange_patch_gets_the_full_dose_and_the_rest_is_spared(at):
    def invert(n, face):
        return np.where((DISTANCE < 90) & (n >= at), 290 - face, face)

    run = Run(edit=invert)
    assert (run.scans[3, DISTANCE < 80] == 600).mean() > 0.9
    assert run.scans[3, DISTANCE > 130].mean() < 150
    place = Rect.around(run.doubt(3) >= Doubt.UNFAMILIAR)
    assert f"{place} is {'saturated or covered' if at else 'unlike'}" in run.said(3)


def test_debris_is_seen_when_it_comes_and_not_when_it_goes():
    run = Run({"kind": "debris", "at": 1, "radius_px": 55} | ON_A_TARGET)
    assert run.debris == [1]
    assert run.missed < 0.01
    assert (run.doubt(3) == Doubt.FAMILIAR).mean() > 0.99


def test_debris_is_seen_on_thick_slices():
    def thick(n, face):
        flake = 190 + 25 * np.sin(DISTANCE / 5)
        return np.where((DISTANCE < 80) & (n == 2), flake, tissue(n + 5).window(0, FRAME))

    assert Run(edit=thick).debris == [2]


def test_a_target_that_the_scorer_loses_gets_its_dose_anyway():
    run = Run(scorer=half_blind(since=6), slices=7)
    assert (run.scans[6][run.targets[6]] >= 300).mean() > 0.95
    assert (run.doubt(6)[:, :256] == Doubt.VANISHED).any()
    assert "has vanished" in run.said(6)


def test_a_half_blind_scorer_is_flagged_early_and_the_dose_rises():
    runs = [Run(scorer=half_blind(), slices=6, seed=seed) for seed in range(3)]
    for run in runs:
        assert run.share.flagged
        assert run.share.predicted < run.share.estimate / 3
        assert run.share.low <= run.missed <= run.share.high
        assert run.scans[-1].min() == 600


def test_with_no_patch_audited_nothing_is_claimed():
    sums = {"adapted_sectors": 3, "covered_targets": 1e4, "expected_skipped": 50}
    share = missed_share(sums, 0.03)
    assert (share.checked, share.high) == (False, 1)
    assert share.estimate == share.predicted


@settings(max_examples=12, derandomize=True, deadline=None)
@given(
    st.tuples(st.floats(-9, 9), st.floats(-9, 9)),
    st.floats(0.01, 300),
    st.floats(-1e4, 3e4),
    st.sampled_from([0, 0.5]),
)
def test_the_same_face_is_known_at_any_shift_and_brightness(shift, gain, offset, rho):
    rng = np.random.default_rng(0)

    def scanned(face):
        canvas = Canvas(FRAME)
        canvas.add(FRAME, noisy_mean(face, 300, Noise(line_correlation=rho), rng), 300, None)
        return canvas

    before = recut.sample(scanned(tissue(0).window(0, FRAME)))
    for slice in (0, 1):
        after = scanned(ndimage.shift(tissue(0).window(slice, FRAME) * 1.0, shift, mode="nearest"))
        after.total = gain * after.total + offset * after.scans
        assert recut.is_new_face(before, recut.sample(after, before.windows)) == bool(slice)


@pytest.mark.parametrize(
    ("where", "value"), [(np.s_[:, :2], 0), (np.s_[5, 5], 65535), (np.s_[300:], 0), (np.s_[:3], 9)]
)
def test_no_border_or_hot_pixel_changes_the_default_noise(where, value):
    clean = 30_000 + 6 * tissue(0).window(0, FRAME).astype(np.uint16)
    spoilt = clean.copy()
    spoilt[0, 0], spoilt[where] = 1, value
    sigmas = [scan_sigma(clean, paper_noise(each)).mean() for each in (clean, spoilt)]
    assert sigmas[1] == pytest.approx(sigmas[0], rel=0.1)


def test_unrelated_fields_of_particles_are_not_taken_for_debris():
    def field(seed):
        rng = np.random.default_rng(seed)
        particles = ndimage.gaussian_filter(rng.standard_normal(FRAME.shape), 20) > 0.022
        canvas = Canvas(FRAME)
        grey = 30 + particles * rng.uniform(80, 220)
        canvas.add(FRAME, noisy_mean(grey, 600, Noise(), rng), 600, None)
        return debris.face_of(*bins.of_canvas(canvas))

    assert not any(debris.compare(*pair).hidden.any() for pair in pairwise(map(field, range(6))))

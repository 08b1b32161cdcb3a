"""The targeted policy on synthetic tissue, through the server."""

import numpy as np
import pytest
from scipy import ndimage

from dwellwise.wire.instruments import Capabilities, Noise
from services.core import geometry
from services.core.geometry import Rect
from services.numerics.noise import noisy_mean
from services.numerics.policies.targeted.boxes import BoxPlanner
from services.numerics.policies.targeted.layout import with_margin
from services.numerics.policies.targeted.pricing import Price
from services.numerics.quality import Judge
from services.simulators.tissue import SyntheticTissue

TISSUE, FRAME = SyntheticTissue(0), Rect(0, 512, 0, 512)
BOTH = pytest.mark.parametrize("masks", [True, False], ids=["masks", "rectangles"])


def acquire(client, masks=True, slices=3, declared=None, **options):
    instrument = {"driver": "simulated", "height": 512, "width": 512, "masks": masks}
    instrument |= {"command_overhead_ms": 15} | (declared or {})
    session = client.create_session(instrument=instrument, slices=slices, **options)
    assert session.wait().state == "finished"
    return session


def judge(session):
    info = session.info()
    declared = {name: info.settings["instrument"][name] for name in Capabilities.model_fields}
    result = Judge(Capabilities(**declared), 600, Noise())
    for n in range(info.slices):
        result.add(
            TISSUE.window(n, FRAME), TISSUE.targets(n, FRAME), session.image(n), session.scans(n)
        )
    return result.figures(info.usage.questions)


def warnings_of(session):
    return [event.message for event in session.events() if event.kind == "warning"]


@BOTH
def test_targets_get_the_dose_and_the_rest_is_spared(client, masks):
    session = acquire(client, masks)
    figures = judge(session)
    assert figures.quality
    assert figures.clock_speedup > 4

    posterior, truth = session.posterior(2), TISSUE.targets(2, FRAME)
    assert posterior.mean() == pytest.approx(truth.mean(), rel=0.1)
    assert posterior[truth].mean() > 0.9
    assert all(0 <= question.score <= 1 for question in session.history())
    assert len(client.connection.get(f"{session.path}/posteriors")) == 3


def test_the_image_is_the_scan_weighted_mean_whatever_unlit_pixels_hold(client):
    instrument = {"driver": "external", "height": 512, "width": 512, "masks": True}
    scorer = {"policy": "targeted", "scorer": "builtin:synthetic"}
    session, rng = client.create_session(instrument=instrument, **scorer), np.random.default_rng(0)
    total, scans = np.zeros(FRAME.shape), np.zeros(FRAME.shape, int)

    def scan(question):
        rect, lit = Rect.of(question), question.lit()
        pixels = 180 * noisy_mean(TISSUE.window(0, rect), question.scans, Noise(), rng) + 9000
        total[rect.area] += lit * pixels * question.scans
        scans[rect.area] += lit * question.scans
        return np.where(lit, pixels, np.nan)

    assert session.answer_all(scan).state == "finished"
    np.testing.assert_array_equal(session.scans(0), scans)
    np.testing.assert_allclose(session.image(0), total / scans, rtol=1e-6)
    assert scans.mean() < 100


def test_a_frame_of_several_sectors_is_acquired_whole(client, monkeypatch):
    monkeypatch.setattr(geometry, "SECTOR_SIDE", 256)
    session = acquire(client, slices=2)
    assert len(client.connection.get(f"{session.path}/posteriors")) == 2 * 4
    assert judge(session).quality


@BOTH
def test_slow_commands_never_make_it_slower_than_uniform_scanning(client, masks):
    figures = judge(acquire(client, masks, declared={"command_overhead_ms": 20_000}))
    assert (figures.questions_per_slice, figures.mean_scans) == (1, 600)


def test_drifting_rectangles_never_land_on_each_other(client):
    session = acquire(client, masks=False, declared={"drift_px": 5, "command_overhead_ms": 2})
    assert max(session.scans(n).max() for n in range(3)) == 600


def test_foreign_tissue_gets_the_full_dose_and_a_warning(client):
    grain = ndimage.gaussian_filter(np.random.default_rng(0).standard_normal(FRAME.shape), 12)
    foreign = np.clip(128 + 40 * grain / grain.std(), 0, 255).astype(np.uint8)
    stack = [
        TISSUE.window(0, FRAME),
        foreign,
        255 - TISSUE.window(2, FRAME),
        TISSUE.window(3, FRAME),
    ]
    specimen = client.upload_specimen("mixed", stack)
    session = acquire(
        client, slices=4, declared={"specimen": specimen.id}, scorer="builtin:synthetic"
    )

    assert [session.scans(n).min() == 600 for n in range(4)] == [False, True, True, False]
    assert [e.slice for e in session.events() if "unlike the scorer's" in e.message] == [1, 2]


@BOTH
def test_regions_floor_and_margin_are_obeyed(client, masks):
    always, never = Rect(10, 90, 300, 411), Rect(61, 203, 380, 470)
    regions = {"always": [always._asdict()], "never": [never._asdict()]}
    session = acquire(client, masks, 1, background_scans=25, margin_px=10, **regions)
    scans = session.scans(0)

    assert (scans[never.area] == 0).all()
    elsewhere = ~ndimage.binary_dilation(scans == 0, iterations=8)
    assert (scans == 0).sum() <= (never.shape[0] + 6) * (never.shape[1] + 6)
    assert scans[elsewhere].min() == 25
    assert (scans[always.area][elsewhere[always.area]] == 600).all()
    around = ndimage.binary_dilation(TISSUE.targets(0, FRAME), iterations=9) & elsewhere
    assert (scans[around] >= 300).mean() > 0.97


@BOTH
def test_a_time_budget_is_kept_and_its_price_is_told(client, masks):
    seconds = 0.7 * acquire(client, masks).info().usage.instrument_s + 2 * 30
    session = acquire(client, masks, time_budget_h=seconds / 3600, cut_time_s=30)
    assert 60 + 0.6 * (seconds - 60) < session.info().usage.instrument_s <= seconds
    assert any("time budget" in message for message in warnings_of(session))


def test_a_looser_miss_rate_never_costs_more_dose(client):
    doses = [acquire(client, miss_rate=rate).info().usage.mean_scans for rate in (0.0005, 0.2)]
    assert doses[0] > 1.05 * doses[1]


@BOTH
def test_a_trial_scans_everything_and_shows_what_it_would_have_skipped(client, masks):
    trial, real = acquire(client, masks, trial=True), acquire(client, masks)
    assert (trial.scans(2) == 600).all()
    planned = trial.planned_scans(2)
    assert ((planned >= 300) == (real.scans(2) >= 300)).mean() > 0.96
    assert (planned[TISSUE.targets(2, FRAME)] >= 300).mean() > 0.97
    assert trial.info().missed_share.estimate < 0.03


def test_every_nth_slice_can_get_the_full_dose(client):
    session = acquire(client, slices=4, full_slice_every=3)
    assert [session.scans(n).min() == 600 for n in range(4)] == [True, False, False, True]


@pytest.mark.parametrize(
    ("overhead", "expected"),
    [(1e3, [Rect(5, 15, 5, 15), Rect(5, 15, 25, 35)]), (1e5, [Rect(5, 15, 5, 35)]), (1e8, [])],
)
def test_boxes_merge_when_a_command_costs_more_than_the_gap(overhead, expected):
    p = np.zeros((20, 40), np.float32)
    p[5:15, 5:15] = p[5:15, 25:35] = 1
    dose, price = np.full(p.shape, 4), Price(600, error=2000, miss=0)
    boxes = BoxPlanner(p, dose, np.array([596]), price, overhead).plan()
    assert sorted(box.rect for box in boxes) == expected


@pytest.mark.parametrize("margin_px", [0, 1, 4, 9, 22, 100])
def test_a_margin_is_a_maximum_filter(margin_px):
    p = np.random.default_rng(margin_px).random((23, 31)) ** 9
    expected = ndimage.maximum_filter(p, 2 * -(-margin_px // 2) + 1)
    np.testing.assert_array_equal(with_margin(p, margin_px), expected)

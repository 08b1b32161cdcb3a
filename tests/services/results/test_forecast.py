"""Forecasts, against the runs that they foretell."""

import numpy as np
import pytest

from harness.servers import external
from services.core.geometry import Rect
from services.platform.storage.blobs import DiskBlobs
from services.simulators.tissue import SyntheticTissue
from tests.support.workflow import SEM, add_twin, refused

TISSUE, FRAME = SyntheticTissue(0), Rect(0, 512, 0, 512)
IMAGES = [TISSUE.window(n, FRAME) for n in range(3)]
MASKS = [TISSUE.targets(n, FRAME) for n in range(3)]
SCRIPT = external(512, 512, masks=True, command_overhead_ms=5)
BUILTIN = {"scorer": "builtin:synthetic", "slices": 3}
LOUD = {"slope": 1, "intercept": 100}


@pytest.mark.parametrize(
    ("declared", "settings"),
    [
        ({"masks": False, "line_overhead_us": 50}, {}),
        ({"drift_px": 3, "noise": LOUD, "detector_range": (0, 255)}, {"full_slice_every": 4}),
        ({}, {"time_budget_h": 6 / 3600, "cut_time_s": 1}),
    ],
    ids=["rectangles", "noise and drift", "time budget"],
)
def test_the_forecast_comes_near_the_run(own, tmp_path, declared, settings):
    request = {"slices": 4, "instrument": SEM | declared} | settings

    forecast, session = own.forecast(**request), own.create_session(**request)

    usage = session.wait().usage
    assert 3600 * forecast.hours == pytest.approx(usage.instrument_s, rel=0.2)
    assert 3600 * forecast.uniform_hours == pytest.approx(usage.uniform_s)
    blobs = [each for each in tmp_path.rglob("*.zst") if session.id in each.parts]
    assert 1e9 * forecast.disk_gb == pytest.approx(sum(e.stat().st_size for e in blobs), rel=0.2)
    doses = np.concatenate([session.scans(n)[TISSUE.targets(n, FRAME)] for n in range(4)])
    assert forecast.miss_rate == pytest.approx(np.mean(doses < 300), rel=0.3, abs=0.02)


def test_a_part_of_the_frame_stands_for_the_whole(client, monkeypatch):
    """A command of 300 ms is most of what a quarter of this frame would take."""
    wide = {"height": 768, "width": 1024, "command_overhead_ms": 300, "line_overhead_us": 20}
    request = {"slices": 3, "instrument": SEM | wide}
    whole = client.forecast(**request)
    monkeypatch.setattr("services.results.forecast.miniature.SHAPES", [(512, 512)])

    part = client.forecast(**request)

    assert "512 × 512" in part.basis[1]
    assert part.hours == pytest.approx(whole.hours, rel=0.2)
    assert part.disk_gb == pytest.approx(whole.disk_gb, rel=0.2)


def test_labels_judge_the_misses_and_never_steer_the_policy(client):
    right = client.upload_specimen("right", IMAGES, MASKS).id
    wrong = client.upload_specimen("wrong", IMAGES, [~each for each in MASKS]).id

    fair, unfair = (
        client.forecast(**BUILTIN, instrument=SCRIPT, specimen=each) for each in (right, wrong)
    )

    assert fair.mean_scans == unfair.mean_scans
    assert (fair.miss_rate < 0.03, unfair.miss_rate > 0.9) == (True, True)
    assert "expect to miss" in unfair.warnings[-1]
    assert (fair.pays, unfair.pays) == (True, False)
    assert 0 < fair.waiting_hours < fair.hours


def test_the_given_noise_is_used(client):
    request = BUILTIN | {"instrument": SCRIPT, "noise": {"slope": 0.25, "intercept": 26}}

    quiet, loud = client.forecast(**request), client.forecast(**request, noise_dwell_ns=1200)

    assert loud.mean_scans > 1.05 * quiet.mean_scans


def test_a_scorer_is_rehearsed_on_its_own_specimen_while_there_is_one(own, tmp_path):
    specimen = own.upload_specimen("taught", IMAGES[:1]).id
    add_twin(tmp_path / "data", specimen)

    seen = own.forecast(scorer="twin", instrument=SCRIPT)
    own.delete_specimen(specimen)
    blind = own.forecast(scorer="twin", instrument=SCRIPT)

    assert "the specimen “taught”" in seen.basis[1]
    assert "has learnt from the rehearsed slices" in seen.warnings[0]
    assert "the synthetic tissue" in blind.basis[1]
    assert "not on this server" in blind.warnings[0]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"cut_time_s": 600}, "cutting takes 100% of the run"),
        (
            {"instrument": SEM | {"masks": False, "command_overhead_ms": 2000}},
            "a command of 2000 ms",
        ),
        ({"always": [FRAME._asdict()]}, "fill most of the frame"),
    ],
)
def test_it_says_when_adapting_will_not_pay(client, changes, cause):
    forecast = client.forecast(**{"instrument": SEM, "slices": 2} | changes)

    assert forecast.pays is False
    assert forecast.verdict.startswith("Adapting will not pay")
    assert cause in forecast.verdict


def test_fields_lines_and_the_pixel_type_count(client, monkeypatch):
    monkeypatch.setattr(DiskBlobs, "free_bytes", lambda _: 5 * 10**9)
    instrument = external(1000, 2000, line_overhead_us=50, detector_range=(0, 4095))
    request = {"policy": "uniform", "instrument": instrument, "dwell_us": 2, "cut_time_s": 9}

    one, four = (client.forecast(**request, slices=1000, fields=each) for each in (1, 4))

    assert 3600 * four.hours == pytest.approx(4000 * (4 + 0.05 + 0.05) + 999 * 9)
    assert (four.speedup, four.verdict) == (pytest.approx(1), None)
    assert (one.disk_gb, four.disk_gb) == pytest.approx((4, 16), rel=0.01)
    assert one.warnings == []
    assert "16.0 GB, and the server's disk has 5.0 GB free" in four.warnings[0]


def test_what_cannot_be_forecast_is_refused(client):
    bright = client.upload_specimen("bright", [IMAGES[0] * np.uint16(200)]).id
    eight_bits = SCRIPT | {"detector_range": (0, 255)}
    for words, changes in {
        "no specimen 'absent'": {"specimen": "absent"},
        "outside the instrument's detector_range": {"specimen": bright, "instrument": eight_bits},
        "the simulator takes its specimen": {"specimen": bright, "instrument": SEM},
        "leave nothing to scan": {"never": [FRAME._asdict()], "slices": 1},
        "needs a scan_time_ns of 0.01": {"instrument": SCRIPT | {"scan_time_ns": 5e-324}},
        "noise_dwell_ns needs noise": {"noise_dwell_ns": 100},
        "time_budget_h is too short": {"time_budget_h": 0.01, "fields": 10_000},
        "targeted, sparse and uniform policies only": {"policy": "interval"},
    }.items():
        with refused(422, words):
            client.forecast(**BUILTIN | {"instrument": SCRIPT} | changes)


def test_misses_that_differ_widely_between_slices_are_called_rough(client):
    mixed = client.upload_specimen("mixed", IMAGES[:2], [MASKS[0], ~MASKS[1]]).id

    warning = client.forecast(**BUILTIN, instrument=SCRIPT, specimen=mixed).warnings[-1]

    assert "the figure for the misses is rough" in warning

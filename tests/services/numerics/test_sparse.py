"""The sparse policy."""

import json

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import ndimage

from dwellwise import Client, DwellwiseError
from dwellwise.wire.sessions import SessionRequest
from harness.servers import KEY, external
from services.core import geometry
from services.core.errors import InvalidError
from services.core.geometry import Rect, rectangles
from services.numerics.policies.catalogue import make_policy
from services.numerics.policies.rehearsal import rehearse
from tests.services.numerics.test_pixels import clean, rms, texture

SHAPE = (128, 160)


def particles(shape=SHAPE):
    """Three textured discs on a quiet ground."""
    rng, (rows, columns) = np.random.default_rng(0), np.indices(shape)
    centres = ((30, 40), (42, 62), (95, 120))
    discs = np.any([np.hypot(rows - r, columns - c) < 13 for r, c in centres], axis=0)
    return (40 + discs * texture(shape) + rng.normal(0, 1, shape)).astype(np.float32), discs


def acquire(image, instrument=None, **options):
    instrument = external(*image.shape, **{"masks": True} | (instrument or {}))
    policy = make_policy(SessionRequest(policy="sparse", instrument=instrument, **options), None)
    sectors = list(rehearse(policy, lambda _, rect, scans: image[rect.area], 1))
    scans = np.zeros(image.shape, int)
    for each in sectors:
        scans[each.sector.area] = each.canvas.scans
    return scans, [ask for each in sectors for ask in each.asks], policy


def test_it_spends_its_pixels_on_the_particles_and_beats_the_lattice():
    image, discs = particles()
    scans, asks, _ = acquire(image)
    assert np.mean(scans[discs] > 0) > 0.9
    assert all(ask.gain > 0 for ask in asks[1:])
    lattice, _, _ = acquire(image, adaptive=False)
    assert 0.99 * lattice.sum() < scans.sum() <= lattice.sum()
    adapted, regular = (rms(clean(image * (n > 0), n)[0] - image) for n in (scans, lattice))
    assert adapted < regular / 2


def test_dense_tissue_gets_exactly_the_lattice_across_sectors(monkeypatch):
    monkeypatch.setattr(geometry, "SECTOR_SIDE", 100)
    scans, asks, policy = acquire(texture((198, 190)))
    lattice = np.zeros(scans.shape, int)
    lattice[::2, ::2] = 600
    np.testing.assert_array_equal(scans, lattice)
    assert len(asks) == 2 * len(policy.sectors) == 8


@pytest.mark.parametrize(("gain", "offset"), [(256, 0), (2**-40, 0), (-1, 60000)])
def test_detector_units_hardly_change_the_choice(gain, offset):
    image, _ = particles()
    assert np.mean(acquire(image * gain + offset)[0] == acquire(image)[0]) > 0.98


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    shape=st.sampled_from([(1, 1), (3, 70), (70, 2), (127, 161), (101, 300)]),
    share=st.sampled_from([0.05, 1 / 9, 0.25, 0.4, 0.9]),
    masks=st.booleans(),
    alignment=st.sampled_from([1, 1, 3]),
    overhead_ms=st.sampled_from([0, 50]),
    kind=st.sampled_from(["noisy", "noiseless", "blank"]),
)
def test_it_keeps_to_its_share_and_to_the_instrument(
    shape, share, masks, alignment, overhead_ms, kind
):
    noisy, discs = particles(shape)
    image = {"noisy": noisy, "noiseless": discs * 9.0, "blank": np.zeros(shape)}[kind]
    declared = {"masks": masks, "alignment": alignment, "command_overhead_ms": overhead_ms}
    try:
        scans, asks, policy = acquire(image, declared, scanned_share=share, full_scans=7000)
    except InvalidError:
        assert not masks
        assume(False)
    assert set(np.unique(scans)) <= {0, 7000}
    assert 0.9 * share * scans.size <= np.count_nonzero(scans) <= policy.pixels
    assert policy.pixels <= share * (shape[0] + 1 / share) * (shape[1] + 1 / share)
    assert len(asks) <= policy.commands
    for ask in asks:
        assert ask.rect == Rect.whole(shape) if masks else ask.mask is None


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.integers(0, 999))
def test_rectangles_cover_a_mask_once(seed):
    mask = ndimage.zoom(np.random.default_rng(seed).random((4, 5)) < 0.5, 2, order=0)
    covered, found = np.zeros(mask.shape, int), list(rectangles(mask))
    for rect in found:
        covered[rect.area] += 1
    np.testing.assert_array_equal(covered, mask)
    assert all(rect.shape[0] >= 2 for rect in found)


@pytest.mark.parametrize(
    ("given", "declared", "cause"),
    [
        ({}, {"command_overhead_ms": 800}, "each line is a command of 800 ms"),
        ({}, {"alignment": 8}, "at least 8 lines high"),
        ({}, {"drift_px": 2}, "drifts"),
        ({}, {"drift_px": 2, "masks": True, "max_dwell_ns": 50, "integration": (2, 512)}, "drifts"),
        ({"scanned_share": 25}, {}, "scanned_share"),
        ({"scorer": "builtin:synthetic"}, {}, "uses no scorer"),
        ({"policy": "uniform", "scanned_share": 0.5}, {}, "of the sparse policy only"),
    ],
)
def test_what_cannot_work_is_refused(client, given, declared, cause):
    request = {"policy": "sparse", "instrument": external(768, 1024, **declared)} | given
    with pytest.raises(DwellwiseError, match=cause):
        client.create_session(**request)


@pytest.mark.parametrize(
    "declared",
    [
        {"masks": True, "drift_px": 3},
        {"masks": True, "max_dwell_ns": 50, "integration": (2, 512)},
        {"command_overhead_ms": 1},
    ],
    ids=["drifting", "split scans", "no masks"],
)
def test_the_forecast_is_what_an_instrument_then_spends(client, declared):
    image, _ = particles()
    request = {"policy": "sparse", "instrument": external(*SHAPE, **declared)}
    expected, session = client.forecast(**request), client.create_session(**request)
    assert session.answer_all(lambda q: image[Rect.of(q).area]).state == "finished"
    usage = session.info().usage
    assert usage.mean_scans == pytest.approx(expected.mean_scans, rel=0.01)
    assert usage.instrument_s == pytest.approx(3600 * expected.hours, rel=0.01)
    assert set(np.unique(session.scans(0))) == {0, 600}
    assert "75% of the pixels stay unscanned" in expected.warnings[0]


def test_a_killed_server_asks_what_an_undisturbed_run_does(server_process):
    image, _ = particles()
    with Client(server_process.url, KEY) as client:
        session = client.create_session(policy="sparse", instrument=external(*SHAPE, masks=True))
        for _ in range(2):
            (question,) = session.questions().questions
            session.answer(question, np.where(question.lit(), image, np.nan))
        server_process.kill()
        server_process.start()
        session.answer_all(lambda _: image)
        np.testing.assert_array_equal(session.scans(0), acquire(image)[0])


def test_the_simulator_retries_a_bad_frame_from_the_command_line(cli, client):
    faults = json.dumps([{"kind": "blank", "at": 1}, {"kind": "partial", "at": 2}])
    sets = ["instrument.height=130", "instrument.width=160", f"instrument.faults={faults}"]
    options = [word for each in sets for word in ("--set", each)]
    done = cli(
        "acquire", "--policy=sparse", "--scanned-share=0.4", "--slices=2", "--json", *options
    )
    info = json.loads(done.stdout)
    assert (info["state"], info["usage"]["lost_exposures"]) == ("finished", 2)
    assert f"dwellwise clean {info['id']}" in done.stderr
    assert np.mean(client.session(info["id"]).scans(1) > 0) == pytest.approx(0.4, abs=0.01)

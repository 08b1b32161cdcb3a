"""Rescans that land elsewhere than their survey, though no such drift was declared."""

from itertools import product

import numpy as np
import pytest

from dwellwise.wire.instruments import Noise
from dwellwise.wire.sessions import Claim
from harness.servers import external
from services.core import geometry
from services.core.geometry import Rect
from services.numerics.noise import noisy_mean
from services.simulators.tissue import SyntheticTissue

TISSUE, FRAME = SyntheticTissue(0), Rect(0, 384, 0, 512)


def start(client, slices=1, **declared):
    instrument = external(*FRAME.shape, **{"masks": True, "command_overhead_ms": 1} | declared)
    return client.create_session(scorer="builtin:synthetic", instrument=instrument, slices=slices)


def scan(question, shift=(0, 0)):
    truth = TISSUE.window(question.slice, Rect.of(question).moved(*shift))
    return noisy_mean(truth, question.scans, Noise(), np.random.default_rng(question.id))


def target_error(session, slice, shift=(0, 0)):
    truth, targets = (read(slice, FRAME.moved(*shift)) for read in (TISSUE.window, TISSUE.targets))
    return (np.abs(session.image(slice) - truth) / truth)[targets].mean()


def warnings(session):
    return [each.message for each in session.events() if each.kind == "warning"]


@pytest.fixture
def steady_error(client):
    session = start(client)
    session.answer_all(scan)
    assert warnings(session) == []
    assert not any(each.shift_rows or each.shift_columns for each in session.history())
    return target_error(session, 0)


@pytest.mark.parametrize(
    ("move", "declared", "side"),
    [
        ((20, 15), {}, 2048),
        ((20, 15), {"drift_px": 5}, 2048),
        ((20, 15), {"masks": False}, 256),
        ((-300, 200), {}, 2048),
    ],
)
def test_a_slice_that_moves_after_its_survey_is_surveyed_anew(
    client, steady_error, monkeypatch, move, declared, side
):
    monkeypatch.setattr(geometry, "SECTOR_SIDE", side)
    session = start(client, **declared)
    for question in (survey := session.questions().questions):
        session.answer(question, scan(question))
    session.pause()
    session.resume()

    assert session.answer_all(lambda each: scan(each, move)).state == "finished"

    assert target_error(session, 0, move) < 1.3 * steady_error
    assert any("surveyed anew" in each for each in warnings(session))
    assert next(session.history()).status == "superseded"
    assert (session.dose(0) >= session.scans(0) + survey[0].scans)[Rect.of(survey[0]).area].all()
    assert session.info().drift_px == 0


def test_undeclared_drift_is_reported_and_allowed_for(client, steady_error):
    def drifting(question):
        shift = np.random.default_rng(question.id).integers(-5, 6, 2) * (question.k != 1)
        return scan(question, shift.tolist())

    session = start(client, slices=3)

    assert session.answer_all(drifting).state == "finished"

    for slice in range(3):  # a slice as a whole may lie a pixel off
        errors = (target_error(session, slice, off) for off in product((-1, 0, 1), repeat=2))
        assert min(errors) < 1.3 * steady_error
    assert "pixels of drift" in warnings(session)[0]
    assert 4 <= session.info().drift_px <= 6


@pytest.mark.parametrize("confirms", [True, False])
def test_an_image_that_keeps_jumping_pauses_an_instrument_but_never_a_script(client, confirms):
    def jumping(question):
        if confirms:
            session.claim(question.id, Claim(claimant="me"))
        return scan(question, (0, 0) if question.k == 1 else (20, 15))

    session = start(client, confirms=confirms)

    last = session.answer_all(jumping)

    assert last.state == ("paused" if confirms else "finished")
    assert "moved again" in last.reason if confirms else "may lack dose" in warnings(session)[1]

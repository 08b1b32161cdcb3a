"""The `confirms` handshake, the dose ledger and the operator's changes, step by step."""

import numpy as np
import pytest

from dwellwise.wire.sessions import Claim, CutReport, Failure
from harness.servers import eventually, external
from tests.support.bridges import refusal

ME, OTHER = Claim(claimant="me"), Claim(claimant="other")
LOST = Failure(claimant="me", reason="the cable fell out")


def start(client, confirms=True, declared=None, **settings):
    instrument = external(confirms=confirms, **declared or {})
    return client.create_session(policy="uniform", instrument=instrument, **settings)


def asked(session):
    [question] = session.questions(wait=60).questions
    return question


def frame(question):
    return np.random.default_rng(question.id).normal(100, 5, question.shape)


def acquire(session):
    session.claim((question := asked(session)).id, ME)
    session.answer(question, frame(question))


def cut(session, slice, *phases):
    for phase in phases:
        session.report_cut(slice, CutReport(claimant="me", phase=phase, reason="a jam"))


def test_a_claim_is_in_the_ledger_before_any_pixels_and_has_one_owner(client):
    session = start(client)
    question = asked(session)
    assert not session.dose(0).any()

    session.claim(question.id, ME)
    session.claim(question.id, ME)

    assert (session.dose(0) == 600).all()
    assert not session.scans(0).any()
    assert asked(session).status == "claimed"
    assert refusal(session.claim, question.id, OTHER).startswith("409")
    session.pause()
    session.resume()
    assert "hand it over" in refusal(session.claim, question.id, OTHER)
    assert "not paused" in refusal(session.hand_over)
    session.pause()
    session.hand_over()  # the session, but not the question
    session.resume()
    assert "already claimed" in refusal(session.claim, question.id, OTHER)


def test_a_lost_exposure_counts_as_dose_but_not_as_scans(client):
    session = start(client)
    session.claim((first := asked(session)).id, ME)
    session.report_failure(first.id, LOST)
    session.report_failure(first.id, LOST)

    retry = asked(session)
    assert (retry.id, retry.number, retry.attempt) == (first.id + 1, first.number, 1)
    session.answer(first, frame(first))  # too late for the image, but kept
    acquire(session)

    assert session.wait().usage.lost_exposures == 1
    assert (session.dose(0) == 1200).all()
    assert (session.scans(0) == 600).all()
    np.testing.assert_allclose(session.image(0), frame(retry), rtol=1e-6)
    np.testing.assert_array_equal(session.stored_answer(first.id), frame(first))


def test_a_failure_before_the_claim_costs_no_dose_and_retries_are_bounded(client):
    session = start(client, retries=1)
    for _ in range(2):
        session.report_failure(asked(session).id, LOST)

    info = session.info()
    assert (info.state, info.usage.lost_exposures) == ("paused", 0)
    assert "the cable fell out" in info.reason
    assert not session.dose(0).any()


def test_the_damage_limit_holds_the_beam_until_the_operator_raises_it(client):
    session = start(client)
    for _ in range(2):
        session.claim((question := asked(session)).id, ME)
        session.report_failure(question.id, LOST)

    assert "1800 scans" in refusal(session.claim, asked(session).id, ME)
    assert session.info().state == "paused"
    assert session.dose(0).max() == 1200
    assert refusal(session.set_damage_limit, 599).startswith("422")
    session.set_damage_limit(1800)
    session.resume()
    acquire(session)

    info = session.wait()
    assert (info.state, info.damage_limit_scans) == ("finished", 1800)
    assert info.settings["damage_limit_scans"] == 1200


def test_no_scan_before_the_cut_is_confirmed_and_no_cut_out_of_turn(client):
    session = start(client, slices=3)
    assert "no cut to slice 1 is due" in refusal(cut, session, 1, "begun")
    acquire(session)
    question = asked(session)

    assert "not confirmed" in refusal(session.claim, question.id, ME)
    assert refusal(session.answer, question, frame(question)).startswith("409 the cut to slice 1")
    assert "has not begun" in refusal(cut, session, 1, "done")
    assert "no cut to slice 2 is due" in refusal(cut, session, 2, "begun")
    cut(session, 1, "begun", "begun")
    session.pause()
    session.resume()
    assert "another" in refusal(session.report_cut, 1, CutReport(claimant="other", phase="begun"))
    cut(session, 1, "done", "done")
    assert "no cut to slice 1 is due" in refusal(cut, session, 1, "begun")
    acquire(session)
    assert asked(session).slice == 2


@pytest.mark.parametrize("phases", [("begun", "failed"), ("begun",)])
def test_a_cut_that_fails_or_falls_silent_waits_for_the_operator(client, phases):
    session = start(
        client, slices=2, **{"grace_s": 0.01, "cut_time_s": 0.01} if len(phases) == 1 else {}
    )
    acquire(session)
    asked(session)
    cut(session, 1, *phases)

    assert "cut to slice 1 is not confirmed" in session.wait().reason
    assert "in doubt" in refusal(session.resume)
    assert "paused" in refusal(cut, session, 1, "begun")
    session.confirm_cut()
    acquire(session)
    assert session.wait().state == "finished"


def test_a_silent_instrument_is_reported_and_may_come_back(client):
    session = start(client, grace_s=0.001, full_scans=1, declared={"command_overhead_ms": 0})
    session.claim(asked(session).id, ME)

    eventually(lambda: any(event.kind == "stalled" for event in session.events()))

    acquire(session)
    assert session.wait().state == "finished"


def test_an_operator_can_accept_a_frame_which_then_stands_for_the_specimen(client):
    session = start(client, slices=2, retries=0)
    pixels = [frame(asked(session)) + offset for offset in (0, 1)]
    for each in pixels:
        each[-20:] = 0  # vacuum beyond the block's edge
    pixels[1][:-20] = pixels[1][:-20][::-1]
    session.answer(first := asked(session), pixels[0])
    assert "partial" in session.info().reason

    session.accept(first.id)
    question = asked(session)
    cut(session, 1, "begun", "done")
    session.answer(question, pixels[1])

    info = session.wait()
    assert (info.state, info.usage.lost_exposures, info.usage.questions) == ("finished", 0, 2)
    assert [record.status for record in session.history()] == ["answered", "superseded", "answered"]
    np.testing.assert_allclose(session.image(0), pixels[0], rtol=1e-6)


def test_a_plain_script_keeps_whatever_it_sends_and_has_no_handshake(client):
    session = start(client, confirms=False, slices=3)
    assert "did not declare" in refusal(session.claim, 1, ME)

    assert session.answer_all(lambda q: np.full(q.shape, 255, np.uint8)).state == "finished"

    assert [event.kind for event in session.events()] == [*["warning"] * 3, "finished"]
    assert (session.dose(2) == 600).all()


def test_a_run_can_be_extended_and_keeps_its_settings(client):
    session = start(client, confirms=False, slices=2)
    assert refusal(session.extend, 1).startswith("422")
    session.extend(3)

    session.answer_all(frame)

    info = session.info()
    assert (info.slices, info.slices_done, info.settings["slices"]) == (3, 3, 2)
    assert "already finished" in refusal(session.extend, 4)


@pytest.mark.parametrize(("phases", "slices"), [((), 1), (("begun",), 2), (("begun", "done"), 2)])
def test_finishing_early_completes_a_bared_slice_and_cuts_no_other(client, phases, slices):
    session = start(client, slices=9)
    acquire(session)
    asked(session)
    cut(session, 1, *phases)

    session.finish()
    if phases:
        cut(session, 1, "done")
        acquire(session)

    info = session.wait()
    assert (info.state, info.slices, info.slices_done) == ("finished", slices, slices)


def spoilt(rows, level, dtype):
    def scan(question):
        pixels = frame(question).astype(dtype)
        pixels[rows] = level
        return pixels

    return scan


@pytest.mark.parametrize(
    ("declared", "scan", "flaw"),
    [
        ({}, spoilt(np.s_[:], 0, "f4"), "blank"),
        ({}, spoilt(np.s_[:80], 0, "f4"), "partial"),
        ({}, spoilt(np.s_[:80], 255, "u1"), "saturated"),
        ({}, spoilt(np.s_[:80], -32768, "i2"), "saturated"),
        ({"detector_range": [0, 4095]}, spoilt(np.s_[:80], 4095, "u2"), "saturated"),
        ({"max_dwell_ns": 1000}, spoilt(np.s_[:], 0, "u1"), "blank"),
    ],
)
def test_a_plain_script_is_warned_of_a_spoilt_frame_once_a_slice(client, declared, scan, flaw):
    session = start(client, confirms=False, declared=declared)

    assert session.answer_all(scan).state == "finished"

    warning, _ = session.events()
    assert warning.message.endswith(flaw)


def test_a_frame_at_the_end_of_its_integer_type_is_rejected(client):
    session = start(client, retries=0)
    session.answer(question := asked(session), spoilt(np.s_[:80], 255, "u1")(question))

    assert "saturated" in session.info().reason


def test_a_plain_script_that_falls_silent_is_reported(client):
    session = start(client, False, {"command_overhead_ms": 0}, grace_s=0.001, full_scans=1)

    eventually(lambda: any(event.kind == "stalled" for event in session.events()))

    assert session.answer_all(frame).state == "finished"


@pytest.mark.parametrize("rows", [np.s_[10:], np.s_[90:], np.r_[:40, 94:96]])
def test_accepting_a_black_margin_accepts_no_larger_flaw(client, rows):
    session = start(client, slices=2, retries=0)
    session.answer(first := asked(session), spoilt(np.s_[94:], 0, "f4")(first))
    session.accept(first.id)
    question = asked(session)
    cut(session, 1, "begun", "done")

    session.answer(question, spoilt(rows, 0, "f4")(question))

    assert "partial" in session.info().reason
    assert not session.scans(1).any()

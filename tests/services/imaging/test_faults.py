"""Each fault that the simulator can act out, through a whole session."""

import time

import numpy as np
import pytest

from tests.support.bridges import refusal, simulate

UNIFORM = {"policy": "uniform", "full_scans": 60, "damage_limit_scans": 600}
DETECTOR = {"detector_range": [0, 255]}
FLAWS = {
    "error": "scan generator",
    "partial": "partial",
    "blank": "blank",
    "saturated": "saturated",
    "copy": "copy",
    "blur": "out of focus",
}


def images(session):
    info = session.wait()
    assert info.state == "finished", info.reason
    return [session.image(index) for index in range(info.slices)]


def failures(session):
    return [record.failure for record in session.history() if record.status == "failed"]


@pytest.mark.parametrize(("kind", "flaw"), FLAWS.items())
def test_a_passing_fault_is_retried_and_leaves_no_trace_in_the_image(client, kind, flaw):
    session = simulate(client, {"kind": kind, "at": 2}, instrument=DETECTOR, **UNIFORM)
    undisturbed = simulate(client, instrument=DETECTOR, **UNIFORM)

    np.testing.assert_array_equal(images(session), images(undisturbed))
    [failure] = failures(session)
    assert flaw in failure
    assert (session.dose(1) == 120).all()


@pytest.mark.parametrize(("kind", "flaw"), FLAWS.items())
def test_a_lasting_fault_pauses_before_the_cut(client, kind, flaw):
    fault = {"kind": kind, "at": 2, "times": 3}
    session = simulate(client, fault, instrument=DETECTOR, slices=3, **UNIFORM)

    info = session.wait()

    assert (info.state, info.slices_done, len(failures(session))) == ("paused", 1, 3)
    assert flaw in info.reason
    session.resume()
    assert len(images(session)) == 3


@pytest.mark.parametrize("k", [1, 3])
def test_autofocus_mends_a_masked_rescan_and_a_noisy_survey(client, k):
    frame = {"height": 512, "width": 768, "command_overhead_ms": 1}
    calm = simulate(client, instrument=frame, check_frames=True)
    expected = images(calm)
    number = next(q.number for q in calm.history(1) if q.k == k)

    session = simulate(client, {"kind": "defocus", "at": number, "times": 99}, instrument=frame)

    np.testing.assert_array_equal(images(session), expected)
    assert failures(calm) == []
    [failure] = failures(session)
    assert "out of focus" in failure


def test_slow_dimming_is_no_fault(client):
    session = simulate(client, {"kind": "dim", "at": 0}, slices=20, **UNIFORM)

    stack = images(session)

    assert stack[-1].mean() < 0.75 * stack[0].mean()
    assert failures(session) == []


def test_a_scan_that_never_returns_pauses_the_session(client):
    session = simulate(client, {"kind": "hang", "at": 1, "hang_s": 3600}, grace_s=0.05, **UNIFORM)

    assert "did not return" in session.wait().reason
    session.cancel()
    assert session.info().usage.lost_exposures == 1


def test_a_stalled_knife_is_never_tried_again(client):
    session = simulate(client, {"kind": "cut", "at": 1}, **UNIFORM)

    assert "the knife stalled" in session.wait().reason
    assert refusal(session.resume).startswith("409")
    session.confirm_cut()
    assert len(images(session)) == 2


def test_a_noiseless_blank_specimen_raises_no_alarm(client):
    specimen = client.upload_specimen("resin", np.full((2, 64, 64), 7, np.uint8))
    noiseless = {"specimen": specimen.id, "noise": {"slope": 0, "intercept": 0}}
    session = client.create_session(
        policy="uniform", instrument={"driver": "simulated"} | noiseless
    )

    assert (np.array(images(session)) == 7).all()


def test_a_run_paused_again_and_again_equals_an_undisturbed_one(client):
    options = {"instrument": {"masks": False, "command_overhead_ms": 5, "drift_px": 3}}
    session, seen = simulate(client, **options), 0
    while (info := session.info()).state == "running":
        if info.usage.questions > seen and refusal(session.pause) == "accepted":
            seen = info.usage.questions
            session.resume()
        time.sleep(0.005)

    assert seen
    np.testing.assert_array_equal(images(session), images(simulate(client, **options)))

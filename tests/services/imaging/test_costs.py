"""Time saved is what the instrument's own clock says, and the run plans by that."""

import time

import numpy as np
import pytest

from dwellwise import npy
from dwellwise.wire.instruments import Noise
from dwellwise.wire.sessions import Timing
from harness.servers import external
from services.core.geometry import Rect
from services.imaging.setup import SYNTHETIC_SCORER
from services.numerics.noise import noisy_mean
from services.simulators.tissue import SyntheticTissue


def acquire(client, command_s, line_s=0.0, waited_s=0.0, slices=3, masks=False, **declared):
    """An instrument that declares 5 ms a command, and reports what it really takes."""
    sem = external(384, 512, masks=masks, command_overhead_ms=5, **declared)
    session = client.create_session(instrument=sem, scorer=SYNTHETIC_SCORER, slices=slices)
    tissue, rng, taken_s = SyntheticTissue(0), np.random.default_rng(0), 0
    while (batch := session.questions()).state == "running":
        for q in batch.questions:
            pixels = noisy_mean(tissue.window(q.slice, Rect.of(q)), q.scans, Noise(), rng)
            runs = np.count_nonzero(np.diff(q.lit().astype(int), prepend=0) > 0)
            scan_s = q.lit().sum() * q.scans * 50e-9 + command_s + runs * line_s
            session.send_answer(q.id, npy.dumps(pixels), Timing(scan_s=scan_s, waited_s=waited_s))
            taken_s += scan_s + waited_s
    said = [e.message for e in session.events() if "measured costs" in e.message]
    return session, taken_s, said


def test_a_true_declaration_is_left_alone_and_waiting_counts(client):
    session, taken_s, said = acquire(client, 0.005, waited_s=0.01)
    usage = session.info().usage
    assert (usage.is_measured, said) == (True, [])
    assert usage.waiting_s == pytest.approx(0.01 * usage.questions)
    assert usage.saved_s == pytest.approx(3 * (384 * 512 * 600 * 50e-9 + 0.005) - taken_s)


def test_slow_commands_are_named_counted_and_planned_for(client):
    session, taken_s, said = acquire(client, 1.0)
    usage, asked = session.info().usage, [len(list(session.history(n))) for n in range(3)]
    assert len(said) == 1
    assert "A command costs about 1000 ms" in said[0]
    assert usage.instrument_s == pytest.approx(taken_s)
    assert usage.saved_s == pytest.approx(3 * (384 * 512 * 600 * 50e-9 + 1) - taken_s, abs=0.01)
    assert asked[2] < asked[0] / 2


def test_the_cost_of_a_line_is_told_from_that_of_a_command(client):
    session, _, said = acquire(client, 0.005, line_s=500e-6, masks=True)
    uniform_s = 3 * (384 * 512 * 600 * 50e-9 + 0.005 + 384 * 500e-6)
    assert said
    assert session.info().usage.uniform_s == pytest.approx(uniform_s, rel=0.01)


def test_untimed_scans_give_an_estimate_with_the_declared_lines(client):
    sem = external(100, 200, command_overhead_ms=5, line_overhead_us=50)
    session = client.create_session(instrument=sem, policy="uniform")
    session.answer_all(lambda question: np.ones(question.shape))
    usage = session.info().usage
    assert not usage.is_measured
    assert usage.instrument_s == usage.uniform_s == pytest.approx(0.6 + 0.005 + 0.005)


@pytest.mark.parametrize(("full_scans", "is_measured"), [(1, True), (50_000, False)])
def test_a_bridge_times_its_scans_unless_they_outrun_the_beam(
    client, bridge, full_scans, is_measured
):
    with bridge.running(command_overhead_ms=5) as sem:
        sem.before = lambda call: call[0] == "scan" and time.sleep(0.05)
        settings = {"policy": "uniform", "slices": 4, "full_scans": full_scans}
        session = client.create_session(instrument=bridge.instrument, **settings)
        usage = session.wait().usage

    assert usage.is_measured == is_measured
    if is_measured:
        assert usage.instrument_s > 0.2 + usage.waiting_s > 0.2
        assert usage.saved_s == pytest.approx(-usage.waiting_s)

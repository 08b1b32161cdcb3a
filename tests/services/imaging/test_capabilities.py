"""The planner asks only for what an instrument declares."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from dwellwise import Capabilities
from tests.support.bridges import simulate

DOUBLINGS = [50 * 2**n for n in range(12)]


def declare(**limits):
    return Capabilities(width=8, height=8, **limits)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    scans=st.integers(1, 700),
    multiples=st.none() | st.sets(st.integers(2, 600), max_size=5),
    longest=st.none() | st.integers(1, 700),
    integration=st.none() | st.lists(st.integers(1, 40), min_size=2, max_size=2).map(sorted),
)
def test_commands_add_up_within_the_limits_and_are_one_if_one_can_do(
    scans, multiples, longest, integration
):
    unit = 0.1  # whose multiples are not exact in binary
    declared = declare(
        scan_time_ns=unit,
        dwells_ns=None if multiples is None else [unit * each for each in {1, *multiples}],
        max_dwell_ns=longest and longest * unit,
        integration=integration,
    )
    dwells = {1, *(range(1, 701) if multiples is None else multiples)}
    dwells = {each for each in dwells if each <= (longest or each)}
    frames = {1, *(range(integration[0], integration[1] + 1) if integration else ())}

    commands = declared.split_scans(scans)

    assert sum(commands) == scans
    assert commands == sorted(commands, reverse=True)
    assert (len(commands) == 1) == any(scans / count in dwells for count in frames)
    for command in commands:
        dwell_ns, count = declared.exposure(command)
        assert count in frames
        assert round(dwell_ns / unit) in dwells
        assert dwell_ns * count == pytest.approx(command * unit)


def test_a_long_dwell_is_preferred_to_many_frames():
    assert declare(integration=(2, 512)).exposure(600) == (30_000, 1)
    assert declare(dwells_ns=DOUBLINGS, integration=(2, 256)).exposure(600) == (400, 75)
    assert declare(dwells_ns=DOUBLINGS).split_scans(600) == [512, 64, 16, 8]
    with pytest.raises(ValueError, match="600 scans"):
        declare(dwells_ns=DOUBLINGS).exposure(600)


@pytest.mark.parametrize(
    "limits",
    [
        {"dwells_ns": [50, 75]},
        {"dwells_ns": [100]},
        {"dwells_ns": []},
        {"dwells_ns": [50], "scan_time_ns": 5e-324},
        {"max_dwell_ns": 10},
        {"integration": [8, 2]},
        {"detector_range": [255, 0]},
    ],
)
def test_limits_that_contradict_each_other_are_refused(limits):
    with pytest.raises(ValidationError):
        declare(**limits)


def test_a_run_keeps_to_doubled_dwells_alignment_and_eight_bits(client):
    limits = {"dwells_ns": DOUBLINGS, "alignment": 16, "masks": False, "detector_range": [0, 255]}
    session = simulate(client, instrument=limits | {"command_overhead_ms": 0.1}, check_frames=True)

    assert session.wait().state == "finished"
    history = list(session.history())
    assert {question.k for question in history} > {1}
    for question in history:
        assert question.status == "answered"
        assert 50 * question.scans in DOUBLINGS
        assert question.mask is None
        assert not np.any(np.mod([question.top, question.bottom, question.a, question.b], 16))
    assert session.stored_answer(1).dtype == np.uint8
    assert 300 <= session.scans(1).max() <= 600

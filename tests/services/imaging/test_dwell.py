"""Doses that are stated as dwell times."""

import pytest

from dwellwise.wire.instruments import Capabilities
from harness.servers import external
from tests.support.workflow import refused

UNIFORM = {"policy": "uniform", "instrument": external(scan_time_ns=25)}


def test_dwells_round_to_whole_scans_and_set_the_damage_limit(client):
    instrument = {"driver": "simulated", "height": 128, "width": 128, "scan_time_ns": 25}

    info = client.create_session(
        instrument=instrument, slices=1, dwell_us=20.01, background_dwell_us=0.09
    ).wait()

    assert (info.settings["full_scans"], info.settings["background_scans"]) == (800, 4)
    assert (info.usage.dwell_us, info.usage.background_dwell_us) == (20, 0.1)
    assert info.usage.mean_dwell_us == pytest.approx(info.usage.mean_scans * 0.025)
    assert info.damage_limit_scans == 1600


@pytest.mark.parametrize(
    ("doses", "words"),
    [
        ({"dwell_us": 2, "full_scans": 600}, "is 80 scans on this instrument, but full_scans is"),
        ({"dwell_us": 0.01}, "gives from 0.025 to 1250 µs"),
        ({"dwell_us": 1e9}, "gives from 0.025 to 1250 µs"),
        ({"dwell_us": 2, "background_dwell_us": 3}, "background.* is above"),
        ({"dwell_us": 2, "damage_limit_scans": 79}, "damage_limit_scans is below"),
    ],
)
def test_a_dose_that_cannot_be_given_is_refused(client, doses, words):
    for ask in (client.create_session, client.forecast):
        with refused(422, words):
            ask(**{"scorer": "builtin:synthetic", "instrument": UNIFORM["instrument"]} | doses)


def test_a_dwell_may_come_with_the_scans_that_it_means(client):
    assert client.forecast(**UNIFORM, dwell_us=2, full_scans=80).mean_scans == 80


def test_a_bridge_s_own_scan_time_converts_the_dwell(client):
    declared = Capabilities(width=64, height=64, scan_time_ns=100)
    client.connection.put("/instruments/dwelling", declared.model_dump())
    request = {"policy": "uniform", "instrument": {"driver": "bridge", "name": "dwelling"}}

    session = client.create_session(**request, dwell_us=2)

    assert session.info().settings["full_scans"] == 20
    assert client.forecast(**request, dwell_us=2).dwell_us == 2


@pytest.mark.parametrize(("dwell_us", "is_odd"), [(0.025, True), (2, False), (500, True)])
def test_a_dose_that_no_microscope_uses_gets_a_warning(client, dwell_us, is_odd):
    events = client.create_session(**UNIFORM, dwell_us=dwell_us).events()

    said = [each.message for each in events if each.kind == "warning"]
    assert [f"the full dose is {dwell_us:g} µs" in each for each in said] == [True] * is_odd
    assert client.forecast(**UNIFORM, dwell_us=dwell_us).warnings == said

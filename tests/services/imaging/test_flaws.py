"""Debris, cuts that take nothing off, and too many misses, through whole sessions."""

import csv

import numpy as np
import pytest

from app.server import serving_in_background
from app.settings import Settings
from dwellwise import Client
from dwellwise.wire.instruments import Noise, Simulated
from dwellwise.wire.targeted import Doubt
from harness.servers import KEY, eventually, external
from services.core import geometry
from services.core.geometry import Rect
from services.numerics.noise import noisy_mean
from services.simulators.hazards import Block
from services.simulators.tissue import SyntheticTissue
from tests.services.numerics.test_hazards import half_blind
from tests.support.bridges import Recorder, simulate

FRAME = {"height": 384, "width": 384}
FLAKE = {"kind": "debris", "at": 1, "radius_px": 55, "row": 100, "column": 100}
STUCK = FLAKE | {"is_stuck": True}
UNCUT = {"kind": "skipped_cut", "at": 1, "slices": 2}
UNDER_THE_FLAKE = {"top": 80, "bottom": 120, "a": 80, "b": 120}
POLICIES = pytest.mark.parametrize("policy", ["targeted", "uniform"])


def acquire(client, *hazards, slices=3, **settings):
    declared = FRAME | {"hazards": hazards, "command_overhead_ms": 5}
    return simulate(client, instrument=declared, slices=slices, **settings)


def warnings(session, word):
    return [e.slice for e in session.events() if e.kind == "warning" and word in e.message]


def sweeps(session):
    return [question.slice for question in session.history() if question.sweep]


def shows_the_flake(session):
    return session.image(1, **UNDER_THE_FLAKE).mean() > 200


@pytest.mark.parametrize("policy", ["targeted", "interval", "uniform"])
def test_debris_is_swept_off_and_the_slice_is_scanned_again(client, policy):
    session = acquire(client, FLAKE, policy=policy)
    info = session.wait()

    assert (info.state, info.flawed_slices, sweeps(session)) == ("finished", {}, [1])
    assert warnings(session, "debris") == [1]
    assert not shows_the_flake(session)
    assert (session.dose(1) > session.scans(1)).all()


def test_debris_under_a_scan_made_ahead_leaves_dose_for_a_sweep_and_a_cleaning(client):
    quiet = {"slope": 0.18, "intercept": 19}
    sem = FRAME | {"scan_time_ns": 25, "command_overhead_ms": 1, "noise": quiet}
    session = simulate(client, instrument=sem | {"hazards": [STUCK]}, slices=3, full_scans=80)

    assert "Clean the face if you can" in session.wait().reason
    assert sweeps(session) == [1]
    assert [q.scans for q in session.history(1) if q.status == "superseded"] == [1, 40, 1]
    session.resume()
    assert session.wait().state == "finished"
    assert session.scans(1).max() == 80


@POLICIES
def test_debris_that_stays_pauses_before_the_cut_and_resuming_goes_on(client, policy):
    session = acquire(client, STUCK, policy=policy)
    info = session.wait()

    assert info.state == "paused"
    assert "debris has hidden the tissue in rows" in info.reason
    assert session.questions().surface == 1
    session.resume()
    info = session.wait()
    assert (info.state, info.flawed_slices, sweeps(session)) == ("finished", {"debris": [1]}, [1])
    assert shows_the_flake(session)
    assert (session.scans(1, **UNDER_THE_FLAKE) == 600).all()


def test_a_user_can_choose_to_go_on(client):
    session = acquire(
        client, STUCK, UNCUT | {"at": 3}, slices=6, on_debris="warn", on_unchanged="warn"
    )
    info = session.wait()

    assert (info.state, info.flawed_slices) == ("finished", {"debris": [1], "unchanged": [3, 4]})
    assert (session.doubt(1, **UNDER_THE_FLAKE) == Doubt.COVERED).all()
    table = client.connection.request("GET", f"{session.path}/slices.csv").text.splitlines()
    flaws = [row["flaws"] for row in csv.DictReader(table)]
    assert flaws == ["", "debris", "", "unchanged", "unchanged", ""]


def test_a_flake_on_a_seam_costs_one_sweep_and_one_pause(client, monkeypatch):
    monkeypatch.setattr(geometry, "SECTOR_SIDE", 400)
    flake = STUCK | {"row": 200, "column": 384, "radius_px": 80}
    declared = {"height": 384, "width": 768, "hazards": [flake], "command_overhead_ms": 5}
    session = simulate(client, instrument=declared)
    assert session.wait().state == "paused"
    session.resume()
    assert (session.wait().state, sweeps(session)) == ("finished", [1])
    assert session.scans(1).max() == 600


@POLICIES
def test_an_unchanged_face_is_marked_and_a_repeat_pauses(client, policy):
    session = acquire(client, UNCUT, slices=5, policy=policy)
    info = session.wait()

    assert (info.state, info.slices_done, session.questions().surface) == ("paused", 3, 2)
    assert "slices 0 to 2 show one face" in info.reason
    session.resume()
    info = session.wait()
    assert (info.state, info.flawed_slices) == ("finished", {"unchanged": [1, 2]})
    assert warnings(session, "has not changed") == [1, 2]


def test_a_plain_script_is_warned_and_never_made_to_wait(client):
    block = Block(Simulated(**FRAME, hazards=[STUCK, UNCUT | {"at": 3}]), SyntheticTissue(0))
    instrument, rng = external(384, 384, masks=True), np.random.default_rng(0)
    session = client.create_session(instrument=instrument, scorer="builtin:synthetic", slices=6)

    def scan(question):
        truth = block.window(question.slice, Rect.of(question))
        return noisy_mean(truth, question.scans, Noise(), rng)

    assert session.answer_all(scan).state == "finished"
    assert (warnings(session, "debris"), warnings(session, "has not changed")) == ([1], [3, 4])
    assert session.info().usage.lost_exposures == 0


class Sweeper(Recorder):
    def sweep(self):
        self._note("sweep")
        super().sweep()


class NoSweeper(Recorder):
    sweep = None


@pytest.mark.parametrize(
    ("adapter", "jams", "state", "reason"),
    [
        (Sweeper, False, "finished", None),
        (Sweeper, True, "paused", "the sweep failed: RuntimeError('jammed')"),
        (NoSweeper, False, "paused", "debris"),
    ],
)
def test_the_bridge_sweeps_once_if_its_adapter_can(client, bridge, adapter, jams, state, reason):
    def jam(call):
        if jams and call == ("sweep",):
            raise RuntimeError("jammed")

    with bridge.running(adapter, **FRAME, hazards=[FLAKE]) as sem:
        sem.before = jam
        request = {"scorer": "builtin:synthetic", "full_scans": 600, "slices": 3}
        info = client.create_session(instrument=bridge.instrument, **request).wait()

    assert info.state == state
    assert reason is None or reason in info.reason
    assert sem.calls.count(("sweep",)) == (adapter is Sweeper)
    assert (("cut", 2) in sem.calls) == (state == "finished")


@pytest.mark.parametrize("on_misses", ["full_dose", "warn"])
def test_a_flag_warns_calls_the_webhook_and_raises_the_dose(tmp_path, hook, monkeypatch, on_misses):
    monkeypatch.setattr("services.imaging.setup.builtin_scorer", lambda _: half_blind())
    hook.up, address = True, f"http://127.0.0.1:{hook.server_port}"
    settings = Settings(data_dir=tmp_path, port=0, api_key=KEY, webhook_url=address)
    with serving_in_background(settings) as url, Client(url, KEY) as client:
        declared = {"height": 512, "width": 512, "command_overhead_ms": 10}
        session = simulate(client, instrument=declared, slices=10, on_misses=on_misses)
        assert session.wait().missed_share.flagged
        [flagged_on] = warnings(session, "more than the tolerated 3%")
        assert (session.scans(flagged_on + 1).min() == 600) == (on_misses == "full_dose")
        eventually(lambda: any("more than the tolerated" in each["text"] for each in hook.heard))

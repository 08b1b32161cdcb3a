"""An instrument's own state: who drives it, whose turn it is, and which face is under the beam."""

import shutil
import sqlite3
import threading
from contextlib import ExitStack, closing
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from app.server import serving_in_background
from dwellwise import Capabilities, Client, DwellwiseError, InstrumentError
from dwellwise.bridge import Bridge, RefusedError
from dwellwise.hardware import Hardware
from dwellwise.outbox import DiskOutbox
from dwellwise.wire.sessions import ENDED
from harness.postgres import free_port
from harness.servers import KEY
from tests.support.bridges import refusal
from tests.support.stores import place

LEVEL = 1000  # between the grey levels of two faces
FACES = 100  # of a specimen


class Microscope:
    """Its pixels tell which face of which specimen lay under the beam."""

    capabilities = Capabilities(height=16, width=16, max_dwell_ns=50, command_overhead_ms=0)

    def __init__(self):
        self.specimen, self.depth, self.cuts, self.scans, self.fault = 0, 0, [], 0, None
        self._rng = np.random.default_rng(0)

    def load(self):
        self.specimen, self.depth = self.specimen + 1, 0

    def scan(self, scan):
        self._maybe_fail("scan")
        self.scans += 1
        return self._rng.normal(LEVEL * (FACES * self.specimen + self.depth), 1, scan.shape)

    def advance(self, slice):
        self._maybe_fail("jam")
        self.cuts.append((self.specimen, slice))
        self.depth += 1
        self._maybe_fail("jam after cutting")

    def _maybe_fail(self, fault):
        if self.fault == fault:
            self.fault = None
            raise InstrumentError(fault)

    def blank(self):
        pass

    def close(self):
        pass


class Lab:
    """A server that can be set back to a snapshot, and a bridge that moves one step at a time."""

    def __init__(self, folder):
        self.folder, self.microscope, self.pc = folder, Microscope(), "first"
        self.lost = None
        self._server, self._bridge = ExitStack(), ExitStack()
        self._database = folder / "data" / "dwellwise.sqlite"
        self._settings = place(folder / "data").model_copy(update={"port": free_port()})
        self.client = Client(self._server.enter_context(serving_in_background(self._settings)), KEY)
        hooks = self.client.connection._http.event_hooks
        hooks["request"].append(lambda request: self._lose("request", request))
        hooks["response"].append(lambda response: self._lose("reply", response.request))
        self.restart_bridge()
        self.step()

    def _lose(self, what, request):
        if self.lost and self.lost[0] == what and self.lost[1] in request.url.path:
            self.lost = None
            raise httpx.ReadError("the network is down")

    def open_bridge(self, stack, pc, microscope, replaces=None):
        outbox = stack.enter_context(closing(DiskOutbox(self.folder / pc)))
        hardware = stack.enter_context(Hardware(lambda: microscope))
        connection = self.client.connection
        return Bridge(connection, "sem", hardware, outbox, threading.Event(), replaces)

    def restart_bridge(self, replaces=None):
        self._bridge.close()
        self.bridge = self.open_bridge(self._bridge, self.pc, self.microscope, replaces)

    def step(self):
        try:
            self.bridge.step(0.05)
        except RefusedError as error:  # do as it says
            self.restart_bridge(str(error).split()[-1])
            self.step()
        except DwellwiseError:
            pass

    def run_until(self, is_there):
        for _ in range(400):
            if is_there():
                return
            self.step()
        raise AssertionError("the session does not move")

    def start(self, slices):
        instrument = {"driver": "bridge", "name": "sem"}
        session = self.client.create_session(
            policy="uniform", instrument=instrument, slices=slices, full_scans=2
        )
        return session.id

    def info(self, id):
        return self.client.session(id).info()

    def snapshot(self):
        copy = sqlite3.connect(self.folder / "snapshot.sqlite")
        with closing(sqlite3.connect(self._database)) as live, closing(copy):
            live.backup(copy)

    def roll_back(self):
        self._server.close()
        shutil.copyfile(self.folder / "snapshot.sqlite", self._database)
        self._server.enter_context(serving_in_background(self._settings))

    def faces(self, id):
        """The faces that each slice's image holds."""
        session, found = self.client.session(id), {}
        for each in session.history():
            if each.status == "answered":
                face = round(session.stored_answer(each.id).mean() / LEVEL)
                found.setdefault(each.slice, set()).add(face)
        return found

    def close(self):
        self._bridge.close()
        self.client.connection.close()
        self._server.close()


@pytest.fixture(autouse=True)
def _no_retries(monkeypatch):
    monkeypatch.setattr("dwellwise.connection.RETRY_DELAYS_S", ())


@pytest.fixture
def lab(tmp_path):
    with closing(Lab(tmp_path)) as opened:
        yield opened


@pytest.mark.parametrize("is_restarted", [False, True])
def test_a_server_that_is_set_back_pauses_and_no_slice_is_cut_again(lab, is_restarted):
    id = lab.start(9)
    lab.run_until(lambda: lab.info(id).slices_done == 2)
    lab.snapshot()
    lab.run_until(lambda: lab.microscope.depth == 5)
    scans = lab.microscope.scans
    lab.roll_back()
    if is_restarted:
        lab.restart_bridge()

    lab.run_until(lambda: lab.info(id).state == "paused")

    assert "the server was set back" in lab.info(id).reason
    assert "set back" in refusal(lab.client.session(id).resume)
    assert [slice for _, slice in lab.microscope.cuts] == [1, 2, 3, 4, 5]
    assert lab.microscope.scans == scans
    lab.client.session(id).cancel()
    rest = lab.start(2)
    lab.run_until(lambda: lab.info(rest).state == "finished")
    assert lab.faces(rest) == {0: {5}, 1: {6}}


def test_a_second_bridge_is_refused_until_it_replaces_the_first(lab):
    id, other = lab.start(9), Microscope()
    session = lab.client.session(id)
    with ExitStack() as stack:
        second = lab.open_bridge(stack, "second", other)
        for _ in range(3):
            lab.step()
            session.pause()
            session.resume()
            with pytest.raises(RefusedError, match="another bridge drives sem") as refused:
                second.step(0)
        assert "another bridge" in refusal(
            lab.client.connection.put, f"{session.path}/questions/1/claim", {"claimant": "0.1.0"}
        )
    assert other.scans == 0

    with ExitStack() as stack:
        second = lab.open_bridge(stack, "second", other, str(refused.value).split()[-1])
        second.step(0)
        assert "was replaced" in session.info().reason
        session.resume()
        scans = lab.microscope.scans
        with pytest.raises(RefusedError):  # noqa: PT012 (it learns of it within a few steps)
            for _ in range(50):
                if "another bridge" in refusal(lab.bridge.step, 0.05):
                    lab.bridge.step(0)
        assert lab.microscope.scans == scans


@pytest.mark.parametrize("ending", ["finished", "jammed"])
def test_a_queued_session_waits_until_its_specimen_is_loaded(lab, ending):
    lab.microscope.fault = "jam" if ending == "jammed" else None
    first, queued = (lab.client.session(lab.start(2)) for _ in range(2))
    assert (first.info().state, queued.info().state) == ("running", "paused")
    assert f"session {first.id} owns sem" in refusal(queued.resume)
    lab.run_until(lambda: first.info().state != "running")
    if ending == "jammed":
        first.cancel()
    done = lab.microscope.scans, list(lab.microscope.cuts)

    for _ in range(5):
        lab.step()

    assert (lab.microscope.scans, lab.microscope.cuts) == done
    assert "load its specimen" in queued.info().reason
    queued.resume()
    lab.run_until(lambda: queued.info().state == "finished")
    assert lab.info(lab.start(1)).state == "running"


def test_a_doubtful_cut_outlives_its_session(lab):
    lab.microscope.fault = "jam"
    first = lab.client.session(lab.start(2))
    lab.run_until(lambda: first.info().cut == "doubtful")
    first.cancel()
    first.delete()

    assert "the last cut on sem is in doubt" in lab.info(lab.start(1)).reason


def test_a_bridged_session_must_state_its_dose(lab):
    request = {"policy": "uniform", "instrument": {"driver": "bridge", "name": "sem"}}
    for path in ("/sessions", "/forecasts"):
        refused = refusal(lab.client.connection.post, path, request)
        assert refused.startswith("422 state the dose in dwell_us or full_scans. One scan")


class Walk(RuleBasedStateMachine):
    """An operator who does what each message says, and everything else at random."""

    def __init__(self):
        super().__init__()
        self.folder, self.pcs, self.has_snapshot = TemporaryDirectory(), count(), False
        self.lab = Lab(Path(self.folder.name))
        self.microscope = self.lab.microscope
        self.start(6)

    def queue(self):
        return [each for each in self.lab.client.sessions()[::-1] if each.state not in ENDED]

    def load(self):
        """The bridge hears of a new specimen before anything else can happen."""
        self.microscope.load()
        self.lab.lost = None
        for _ in range(3):
            self.lab.step()

    @rule(slices=st.integers(1, 6))
    def start(self, slices):
        if self.lab.info(self.lab.start(slices)).state == "running":
            self.load()

    @rule(steps=st.integers(1, 6))
    def work(self, steps):
        for _ in range(steps):
            self.lab.step()

    @rule(verb=st.sampled_from(["pause", "cancel", "finish"]))
    def steer(self, verb):
        for info in self.queue()[:1]:
            refusal(getattr(self.lab.client.session(info.id), verb))

    @rule(place=st.integers(0, 1))
    def attend(self, place):
        for info in self.queue()[place : place + 1]:
            session = self.lab.client.session(info.id)
            if info.cut == "doubtful":
                self.microscope.depth = max(self.microscope.depth, info.slices_done)  # by hand
                session.confirm_cut()
            elif info.state == "paused":
                session.set_damage_limit(1000)
                is_new = not any(each.status != "open" for each in session.history())
                if "set back" in (said := refusal(session.resume)):
                    session.cancel()
                elif said == "accepted" and is_new:
                    self.load()

    @rule(fault=st.sampled_from(["scan", "jam", "jam after cutting"]))
    def spoil(self, fault):
        self.microscope.fault = fault
        self.work(3)

    @rule(
        what=st.sampled_from(["request", "reply"]),
        path=st.sampled_from(["claim", "answer", "cuts"]),
    )
    def lose(self, what, path):
        self.lab.lost = what, path
        for _ in range(4):
            if self.lab.lost:
                self.lab.step()
        self.lab.lost = None

    @rule(is_new_pc=st.booleans())
    def restart_bridge(self, is_new_pc):
        if is_new_pc:
            self.lab.step()  # what only the old PC knows would be lost with it
            self.lab.step()
            self.lab.pc = f"pc-{next(self.pcs)}"
        self.lab.restart_bridge()
        self.lab.step()

    @rule()
    def intrude(self):
        with ExitStack() as stack, pytest.raises(RefusedError):
            self.lab.open_bridge(stack, "intruder", Microscope()).step(0)

    @rule(steps=st.integers(0, 8))
    def snapshot(self, steps):
        self.lab.snapshot()
        self.has_snapshot = True
        self.work(steps)

    @precondition(lambda self: self.has_snapshot)
    @rule(steps=st.integers(0, 8))
    def roll_back(self, steps):
        self.lab.roll_back()
        self.work(steps)

    @rule()
    def a_running_session_moves(self):
        def standing(id):
            info = self.lab.info(id)
            return info.state, info.usage.questions

        for info in self.queue():
            if (before := standing(info.id))[0] == "running":
                self.lab.run_until(lambda id=info.id, before=before: standing(id) != before)

    @invariant()
    def no_cut_is_made_twice(self):
        assert len(set(self.microscope.cuts)) == len(self.microscope.cuts)

    def teardown(self):
        with self.folder, closing(self.lab):
            self.a_running_session_moves()
            self.no_cut_is_made_twice()
            for info in self.lab.client.sessions():
                faces = self.lab.faces(info.id)
                assert all(len(each) == 1 for each in faces.values()), faces
                assert len({min(each) - slice for slice, each in faces.items()}) <= 1, faces


def test_no_cut_twice_no_slice_from_two_faces_and_no_run_that_cannot_move():
    quick = settings(
        max_examples=12,
        stateful_step_count=30,
        derandomize=True,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(Walk, settings=quick)

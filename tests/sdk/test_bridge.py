"""The bridge against a real server, with a bad network, bad timing and other users."""

import signal
import subprocess
import threading
from contextlib import closing

import httpx
import pytest
import trustme

from dwellwise import Client, DwellwiseError, InstrumentError
from dwellwise.outbox import DiskOutbox, Outcome
from harness.servers import DWELLWISE, KEY, ROOT, ServerProcess, environment, eventually
from tests.support.bridges import refusal

TWO_SLICES = [("scan", 1), ("cut", 1), ("scan", 2)]
REQUESTS = ["1/claim", "1/answer", "cuts/1 begun", "cuts/1 done", "2/claim", "2/answer"]


def start(client, bridge, **settings):
    settings = {"policy": "uniform", "slices": 2, "full_scans": 600} | settings
    return client.create_session(instrument=bridge.instrument, **settings)


def matches(request, step):
    path, _, phase = step.partition(" ")
    return request.url.path.endswith(path) and phase.encode() in request.content


def once(step, action):
    """A hook that acts on the first request of this step, or on its response."""
    pending = [action]

    def hook(message):
        if pending and matches(getattr(message, "request", message), step):
            pending.pop()(message)

    hook.pending = pending
    return hook


def drop(_):
    raise httpx.ReadError("the network is down")


def test_a_bridge_acquires_a_stack_from_one_thread(client, bridge):
    with bridge.running(pixel_size_nm=4) as sem:
        info = start(client, bridge).wait()

    assert info.state == "finished"
    assert info.settings["instrument"]["pixel_size_nm"] == 4
    assert sem.scans_and_cuts == TWO_SLICES
    assert sem.calls[-2:] == [("blank",), ("close",)]
    assert len(sem.threads) == 1


def test_an_undeclared_pixel_size_is_not_guessed_or_overridden(client, bridge):
    assert "has announced" in refusal(start, client, bridge)
    with bridge.running():
        assert start(client, bridge).wait().settings["instrument"]["pixel_size_nm"] is None
        bridge.instrument["pixel_size_nm"] = 5
        assert "leave out ['pixel_size_nm']" in refusal(start, client, bridge)


@pytest.mark.parametrize("lost", ["on_request", "on_response"])
@pytest.mark.parametrize("step", REQUESTS[:4])
def test_a_network_fault_blanks_the_beam_and_costs_no_exposure_or_cut(client, bridge, step, lost):
    setattr(bridge, lost, hook := once(step, drop))
    with bridge.running() as sem:
        info = start(client, bridge).wait()

    assert not hook.pending
    assert (info.state, info.usage.lost_exposures) == ("finished", 0)
    assert sem.scans_and_cuts == TWO_SLICES
    assert ("blank",) in sem.calls[: sem.calls.index(("scan", 2))]


@pytest.mark.parametrize("step", ["1/answer", "cuts/1 done"])
def test_an_unsent_result_outlives_the_bridge(client, bridge, step):
    blocked = []
    bridge.on_request = lambda request: matches(request, step) and drop(blocked.append(1))
    with bridge.running() as first:
        session = start(client, bridge)
        eventually(lambda: blocked)
    bridge.on_request = lambda request: None
    with bridge.running() as second:
        assert session.wait().state == "finished"

    assert first.scans_and_cuts + second.scans_and_cuts == TWO_SLICES


def test_an_answer_travels_during_the_next_scan_and_both_outlive_the_bridge(client, bridge):
    def stall(request):
        if matches(request, "1/answer"):
            drop(eventually(lambda: ("scan", 2) in first.calls))

    bridge.on_request = stall
    with bridge.running(height=256, width=768) as first:
        session = start(client, bridge, slices=1, tile_px=256)
        eventually(lambda: ("scan", 2) in first.calls and first.calls[-1] == ("blank",))
    bridge.on_request = lambda request: None
    with bridge.running(height=256, width=768) as second:
        info = session.wait()

    assert (info.state, info.usage.lost_exposures) == ("finished", 0)
    assert (first.scans_and_cuts, second.scans_and_cuts) == (
        [("scan", 1), ("scan", 2)],
        [("scan", 3)],
    )


def test_a_pause_during_a_scan_lets_no_other_begin(client, bridge):
    with bridge.running(height=256, width=768) as sem:
        ready = threading.Event()
        sem.before = lambda call: call == ("scan", 2) and ready.wait() and session.pause()
        session = start(client, bridge, slices=1, tile_px=256)
        ready.set()
        eventually(lambda: session.info().usage.questions == 2 and sem.calls[-1] == ("blank",))

    assert sem.scans_and_cuts == [("scan", 1), ("scan", 2)]


def test_a_cut_that_an_earlier_bridge_began_is_left_to_the_operator(client, bridge):
    blocked = []
    bridge.on_response = lambda r: matches(r.request, "cuts/1 begun") and drop(blocked.append(1))
    with bridge.running():
        session = start(client, bridge)
        eventually(lambda: blocked)
    with bridge.running() as sem:
        assert session.wait().cut == "doubtful"
        session.confirm_cut()
        assert session.wait().state == "finished"

    assert sem.scans_and_cuts == [("scan", 2)]


@pytest.mark.parametrize("verb", ["pause", "cancel"])
@pytest.mark.parametrize("step", REQUESTS)
def test_pause_and_cancel_work_at_every_step(client, bridge, step, verb):
    def interfere(request):
        getattr(client.session(request.url.path.split("/")[3]), verb)()

    # The last answer may finish the session before a resume can; a third slice keeps it going.
    allowed = TWO_SLICES[: (REQUESTS.index(step) + 1) // 2]
    bridge.on_request = once(step, interfere)
    with bridge.running() as sem:
        session = start(client, bridge, slices=3)
        assert session.wait().state.startswith(verb)
        answers = sum(call[0] == "scan" for call in allowed)
        eventually(lambda: session.info().usage.questions == answers)
        eventually(lambda: sem.calls[-1:] == [("blank",)])
        assert sem.scans_and_cuts == allowed
        if verb == "pause":
            session.resume()
            assert session.wait().state == "finished"
            allowed = [*TWO_SLICES, ("cut", 2), ("scan", 3)]

    assert sem.scans_and_cuts == allowed


@pytest.mark.parametrize("stuck_in", TWO_SLICES[:2])
def test_the_api_answers_while_the_hardware_hangs(client, bridge, stuck_in):
    released = threading.Event()
    with bridge.running() as sem:
        sem.before = lambda call: call == stuck_in and released.wait()
        session = start(client, bridge, grace_s=1000)
        eventually(lambda: stuck_in in sem.calls)
        for verb in (session.pause, session.resume, session.cancel):
            verb()
        assert session.info().state == "cancelled"
        released.set()

    assert sem.scans_and_cuts[-1] == stuck_in
    assert (session.scans(0) == 600).all()


def test_a_beam_that_cannot_be_blanked_calls_the_operator_at_once(client, bridge):
    def unplugged(_):
        raise ConnectionError("no route to the microscope")

    with bridge.running() as sem:
        sem.before = unplugged
        session = start(client, bridge)
        assert "the beam may still be on" in session.wait().reason
        assert sem.scans_and_cuts == [("scan", 1)]
        sem.before = lambda call: None
        session.resume()
        assert session.wait().state == "finished"


def test_a_full_disk_on_the_instrument_pc_loses_no_answer(tmp_path):
    with closing(DiskOutbox(tmp_path)) as outbox:
        outbox._db.execute("PRAGMA max_page_count=5")
        outbox.put(outcome := Outcome("session", 1, bytes(10**6)))
        assert outbox.waiting == [outcome]


def test_a_run_goes_on_only_with_the_instrument_as_it_was(client, bridge):
    with bridge.running(pixel_size_nm=4):
        pass
    session = start(client, bridge)
    with bridge.running(pixel_size_nm=8) as sem:
        assert "pixel_size_nm is 8.0 instead of 4.0" in session.wait().reason
    assert sem.scans_and_cuts == []
    with bridge.running(pixel_size_nm=4):
        session.resume()
        assert session.wait().state == "finished"


def test_two_bridges_cannot_share_a_state_folder(tmp_path):
    with closing(DiskOutbox(tmp_path)), pytest.raises(InstrumentError, match="bridge running"):
        DiskOutbox(tmp_path)


def test_an_answer_for_a_deleted_session_is_left_as_a_file(client, bridge):
    with closing(DiskOutbox(bridge.folder)) as outbox:
        outbox.put(Outcome("gone", 1, b"pixels"))
    with bridge.running():
        assert start(client, bridge).wait().state == "finished"

    assert (bridge.folder / "refused-gone-1.npy").read_bytes() == b"pixels"


def test_the_commands_work_over_tls_and_a_stop_signal_blanks_the_beam(tmp_path):
    authority, ca_file, diary = trustme.CA(), tmp_path / "ca.pem", tmp_path / "diary"
    authority.cert_pem.write_to_path(ca_file)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "pem")
    server = ServerProcess(tmp_path)
    server.start("--tls-cert", tmp_path / "pem")
    command = [DWELLWISE, "bridge", "tests.support.bridges:Recorder", "-o", f"diary={diary}"]
    process = subprocess.Popen(
        [*command, "--name", "sem", "--url", server.url, "--ca-file", ca_file],
        cwd=ROOT,
        env=environment(tmp_path, DWELLWISE_API_KEY=KEY),
    )
    try:
        assert server.url.startswith("https://")
        with Client(server.url, KEY) as wary, pytest.raises(DwellwiseError, match="CERTIFICATE"):
            wary.connection.post("/sessions", {})
        with Client(server.url, KEY, ca_file) as client:
            eventually(lambda: client.connection.get("/instruments"))
            sem = {"driver": "bridge", "name": "sem"}
            session = client.create_session(
                policy="uniform", instrument=sem, full_scans=600, slices=10_000
            )
            eventually(lambda: session.info().slices_done > 1)
            process.send_signal(signal.SIGTERM)
            assert process.wait() == 0
            assert not any(record.status == "claimed" for record in session.history())
            assert session.info().cut is None
        assert diary.read_text().splitlines()[-2:] == ["blank", "close"]
    finally:
        process.kill()
        process.wait()
        server.kill()

"""The commands' output and exit codes."""

import json
import socket
import subprocess
import sys

import numpy as np
import pytest

from dwellwise import Session, connection
from dwellwise.wire.instruments import Capabilities
from harness.servers import external
from services.core.geometry import Rect
from services.files import open_stack
from services.numerics.policies.targeted.missed import missed_share
from services.simulators.tissue import SyntheticTissue
from tests.support.workflow import SEM, audited_session

SMALL = ("--set", "instrument.height=64", "--set", "instrument.width=96")


def test_reference_slices_are_written_with_their_pixel_size(run, client, tmp_path):
    options = (*SMALL, "--set", "instrument.pixel_size_nm=5", "--out", tmp_path / "ref", "--json")

    specimen = client.specimen(json.loads(run("reference", *options).out)["id"])

    written = open_stack(tmp_path / "ref")
    assert (len(written), written.pixel_size_nm) == (3, 5)
    np.testing.assert_array_equal(written[2], specimen.image(2))
    newest = client.sessions()[0].id
    assert (run("reference", *options).code, client.sessions()[0].id) == (1, newest)
    assert specimen.id in run("specimens", "list").out


def test_exit_codes_tell_how_a_session_stands(run, client):
    session = client.create_session(policy="uniform", instrument=external())

    assert json.loads(run("sessions", "pause", session.id, "--json").out)["state"] == "paused"
    assert run("sessions", "wait", session.id).code == 4
    assert run("sessions", "cancel", session.id).code == 0
    assert run("sessions", "wait", session.id).code == 5
    refusal = run("sessions", "resume", session.id, "--json")
    assert vars(refusal) == {
        "code": 1,
        "out": "",
        "err": "error: the session is already cancelled\n",
    }


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (("acquire", "--set", "slices"), 2, "not KEY=VALUE"),
        (("acquire", "--set", "instrument=3"), 2, "must be a JSON object"),
        (("acquire", "--set", "ful_scans=3"), 1, "ful_scans: unknown field"),
        (("acquire", "--set", "miss_rate=NaN"), 1, "miss_rate"),
        (("acquire", "--set", "miss_rate=1e999"), 1, "miss_rate"),
        (("acquire", "--instrument", "absent"), 1, "has announced an instrument 'absent'"),
        (("forecast", "--settings", __file__), 2, "not JSON"),
        (("sessions", "change", "x", "--always", "1,2"), 2, "not TOP,BOTTOM,A,B"),
        (("sessions", "list", "--sort", "size"), 1, "sort: Input should be"),
        (("sessions", "show", "absent"), 1, "no session 'absent'"),
        (("sessions", "show", ""), 1, "an id cannot be"),
    ],
)
def test_bad_input_names_its_cause(run, arguments, code, words):
    done = run(*arguments)

    assert (done.code, done.out) == (code, "")
    assert words in done.err


def test_a_server_that_is_down_has_its_own_exit_code(run, monkeypatch):
    monkeypatch.setattr(connection, "RETRY_DELAYS_S", ())
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("DWELLWISE_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        assert run("sessions", "list").code == 3
    monkeypatch.setenv("DWELLWISE_URL", "http://127.0.0.1:port")
    assert run("sessions", "list").code == 3


def test_an_interrupt_leaves_the_session_running(run, client, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    session = client.create_session(policy="uniform", instrument=external())
    monkeypatch.setattr(Session, "wait", interrupted)

    done = run("sessions", "wait", session.id)

    assert (done.code, session.info().state) == (130, "running")
    assert "goes on" in done.err
    session.cancel()


def test_a_name_stays_text_in_a_terminal(run, client):
    name = "[bold]\x9b2J\u202e<b> µ"
    session = client.create_session(name=name, policy="uniform", instrument=external())
    session.cancel()

    for arguments in (("show", session.id), ("list", session.id)):
        assert r"[bold]\x9b2J\u202e<b> µ" in run("sessions", *arguments).out
    assert json.loads(run("sessions", "show", session.id, "--json").out)["name"] == name


def test_bridges_are_listed(run, client):
    client.connection.put("/instruments/listed", Capabilities(width=30, height=20).model_dump())

    assert "30 × 20" in run("instruments").out


def test_the_audit_is_marked_and_retrained_on(run, client, monkeypatch):
    session = audited_session(client)
    session.cancel()
    tile = json.loads(run("sessions", "audit", session.id, "--json").out)[0]

    assert run("sessions", "mark", session.id, tile["slice"], tile["number"], "miss").code == 0
    assert next(session.audit()).mark.verdict == "miss"
    with monkeypatch.context() as patch:
        patch.setattr("services.imaging.kind.missed_share", lambda t, _: missed_share(t, -1))
        assert run("sessions", "audit", session.id).code == 6

    reference = client.create_session(policy="uniform", instrument=SEM | {"height": 256}, slices=1)
    reference.wait()
    specimen = client.specimen(run("specimens", "make", reference.id).out.strip())
    specimen.set_paint(0, 2 - SyntheticTissue(0).targets(0, Rect(0, 256, 0, 512)))
    first = client.train("marked", specimen.id, kind="svm", effort=0.1)
    second = json.loads(run("scorers", "retrain", "marked", "--session", session.id, "--json").out)
    assert (first.summary["marked_tiles"], second["summary"]["marked_tiles"]) == (0, 1)
    assert second["settings"] == first.settings | {"sessions": [session.id]}
    assert second["id"] in run("scorers", "list").out


def test_help_imports_nothing_heavy():
    script = "import sys, app.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout

    assert "app.cli.sessions" in loaded.split()
    assert not {"numpy", "pydantic", "httpx", "rich", "sqlalchemy"} & set(loaded.split())

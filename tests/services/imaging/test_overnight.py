"""A full disk, the webhook, and processes that die."""

import shutil

import numpy as np
import pytest
from sqlalchemy import text

from app.server import serving_in_background
from app.settings import Settings
from dwellwise import Client
from harness import crashes
from harness.servers import KEY, eventually, external
from services.platform.storage.database import Database
from tests.support.bridges import refusal, simulate


def test_a_filling_disk_pauses_the_run_before_the_cut_with_all_readable(client, monkeypatch):
    session = client.create_session(policy="uniform", instrument=external(), slices=2)
    [question] = session.questions().questions
    with monkeypatch.context() as patch:
        nearly_full = shutil.disk_usage("/")._replace(free=50_000_000)
        patch.setattr(shutil, "disk_usage", lambda _: nearly_full)
        session.answer(question, np.ones(question.shape))

        assert "50 MB free" in session.wait().reason
        assert [record.slice for record in session.history()] == [0]
        assert (session.image(0) == 1).all()
    session.resume()
    assert session.answer_all(lambda q: np.ones(q.shape)).state == "finished"


def test_an_answer_that_meets_a_full_disk_is_refused_and_can_be_sent_again(client, monkeypatch):
    def no_space(_):
        raise OSError(28, "No space left on device")

    session = client.create_session(policy="uniform", instrument=external())
    [question] = session.questions().questions
    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", no_space)
        assert refusal(session.answer, question, np.ones(question.shape)).startswith("507")
    assert "No space left" in session.info().reason
    session.answer(question, np.ones(question.shape))
    session.resume()
    assert session.wait().state == "finished"


def test_a_full_database_is_named_as_a_full_disk(tmp_path):
    database = Database(f"sqlite:///{tmp_path}/full.sqlite")

    def overfill():
        with database.write() as db:
            db.execute(text("PRAGMA max_page_count=5"))
            db.execute(text("CREATE TABLE ballast AS SELECT zeroblob(1000000)"))

    with pytest.raises(OSError, match="disk is full"):
        overfill()
    database.close()


def test_the_webhook_hears_of_a_pause_and_a_finish_across_an_outage(tmp_path, hook, caplog):
    address = f"http://127.0.0.1:{hook.server_port}/secret-token"
    settings = Settings(data_dir=tmp_path, port=0, api_key=KEY, webhook_url=address, heartbeat_s=1)
    with serving_in_background(settings) as url, Client(url, KEY) as client:
        session = simulate(client, {"kind": "cut", "at": 1}, policy="uniform", name="cortex")
        assert session.wait().state == "paused"
        eventually(lambda: hook.calls)
    hook.up = True
    with serving_in_background(settings) as url, Client(url, KEY) as client:
        beat = eventually(lambda: [each for each in hook.heard if each["event"] == "heartbeat"])
        client.session(session.id).confirm_cut()
        eventually(lambda: any(each["event"] == "finished" for each in hook.heard))

    paused, finished = (each for each in hook.heard if each["event"] != "heartbeat")
    assert paused["text"].startswith("cortex: paused: the cut to slice 1")
    assert finished["session"]["slices_done"] == 2
    assert beat[0]["text"] == "cortex: paused, 1 of 2 slices"
    assert "503" in caplog.text
    assert "secret-token" not in caplog.text


@pytest.mark.parametrize("bridged", [True, False])
def test_kill_9_loses_no_answer_and_changes_no_pixel(tmp_path, bridged):
    counts = crashes.torment(tmp_path, 5 if bridged else 2, bridged, seed=1)

    assert counts["server_kills"]
    assert counts.get("bridge_kills") or not bridged
    assert {name: count for name, count in counts.items() if "bad_" in name and count} == {}

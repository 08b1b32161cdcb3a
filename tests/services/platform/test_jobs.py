"""Jobs in a server's own pool, and the files that they leave."""

import io
import signal
import time
from datetime import timedelta
from zipfile import ZipFile

import httpx
import numpy as np
import psutil
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import update

from app.jobs import JOB_KINDS
from dwellwise.kspace import KspaceSession
from harness.jobs import (
    Gate,
    acquired,
    begin_export,
    client_of,
    ended,
    held_export,
    job,
    job_processes,
    pixels,
)
from harness.servers import eventually
from models.base import now
from models.jobs import JobRow
from services.platform.jobs import files, queue
from services.platform.jobs.attempts import MOST_INTERRUPTIONS
from services.platform.jobs.capacity import Capacity
from services.platform.jobs.queue import Jobs
from services.platform.storage.blobs import DiskBlobs
from services.platform.storage.leases import Leases
from services.platform.storage.scratch import scratch
from services.platform.storage.store import Location, Store
from services.results.exports.downloads import LINK_S
from tests.support.facility import labelled_specimen
from tests.support.workflow import ask_to_train, refused, serving


def test_an_export_passes_a_training_and_a_cancel_kills_the_work(server_process):
    with client_of(server_process) as client:
        stack = pixels((1, 64, 64), 0)
        specimen = client.upload_specimen("held", stack, stack > 100)
        gate = Gate(server_process.data_dir / "blobs/specimens" / specimen.id)
        order = {"name": "held", "specimen": specimen.id}
        first, second = (client.connection.post("/scorers", order)["job"]["id"] for _ in range(2))
        gate.wait_for_reader()

        assert ended(client, begin_export(client, acquired(client))).state == "finished"

        assert [job(client, id).state for id in (first, second)] == ["running", "queued"]
        [training] = job_processes(server_process.process)
        threads = {psutil.Process(each.id).nice() for each in training.threads()}
        assert min(threads) > psutil.Process(server_process.process.pid).nice()
        for id in (second, first):
            assert client.connection.post(f"/jobs/{id}/cancel")["state"] == "cancelled"
        gate.wait_until_reader_is_gone()
        cancelled = client.connection.get("/jobs", state="cancelled")
        assert [(each["id"], each["attempt"]) for each in cancelled] == [(second, 0), (first, 1)]
        eventually(lambda: not any(server_process.data_dir.glob("scratch/*")))


def test_a_job_survives_a_crash_and_a_stop_of_the_server(server_process):
    with client_of(server_process) as client:
        id, gate = held_export(client, server_process.data_dir)
        for ending in (signal.SIGKILL, signal.SIGTERM):
            server_process.process.send_signal(ending)
            server_process.process.communicate()
            gate.wait_until_reader_is_gone()
            server_process.start()
            gate.wait_for_reader()
        gate.open()

        done = ended(client, id)

    assert (done.state, done.attempt, done.error) == ("finished", 3, None)
    eventually(lambda: not any(server_process.data_dir.glob("scratch/*")))


def test_a_job_that_keeps_dying_is_given_up(server_process):
    with client_of(server_process) as client:
        id = begin_export(client, acquired(client))
        for _ in range(MOST_INTERRUPTIONS + 1):
            [process] = eventually(lambda: job_processes(server_process.process))
            process.kill()
            process.wait()

        done = ended(client, id)

    assert (done.state, done.attempt) == ("failed", MOST_INTERRUPTIONS + 1)
    assert "code -9" in done.error


def test_deleting_a_session_stops_its_job(server_process):
    with client_of(server_process) as client:
        id, gate = held_export(client, server_process.data_dir)
        client.session(job(client, id).session_id).delete()

        gate.wait_until_reader_is_gone()

        with refused(404, "no job"):
            job(client, id)


def test_an_export_is_served_by_a_signed_link_until_it_is_swept(tmp_path, monkeypatch):
    with serving(tmp_path / "data") as client, httpx.Client(trust_env=False) as browser:
        browser.base_url = client.connection.request("GET", "/jobs").url.copy_with(path="/")
        id = begin_export(client, acquired(client, slices=2))
        link = client.connection.get(f"/exports/{id}")["url"]
        assert browser.get(link).status_code == 409
        size = ended(client, id).result["bytes"]

        whole = browser.get(link)
        assert np.allclose(tifffile.imread(io.BytesIO(whole.content))[1], pixels((96, 128), 1))
        assert client.connection.request("GET", f"/jobs/{id}/file").content == whole.content
        rest = browser.get(link, headers={"Range": "bytes=1000-"})
        assert (rest.status_code, rest.content) == (206, whole.content[1000:])
        assert rest.headers["Content-Range"] == f"bytes 1000-{size - 1}/{size}"
        assert browser.get(link, headers={"Range": f"bytes={size}-"}).status_code == 416
        for wrong in (f"/downloads/{id}", link[:-4] + "aaaa", f"/downloads/{id}.%C3%A9.%00"):
            assert browser.get(wrong).status_code == 404
        with monkeypatch.context() as patch:
            later = int(time.time()) + LINK_S + 2
            patch.setattr("itsdangerous.TimestampSigner.get_timestamp", lambda _: later)
            assert browser.get(link).status_code == 404
            assert browser.get(client.connection.get(f"/exports/{id}")["url"]).status_code == 200

        store = Store(Location(tmp_path / "data"))
        for hours, is_kept in ((2, True), (4, False)):
            with store.db.write() as db:
                db.execute(update(JobRow).values(ended_at=now() - timedelta(hours=hours)))
            Jobs(store, Leases(store.db), Capacity(), JOB_KINDS).sweep()
            assert browser.get(link).is_success == is_kept
            assert any(tmp_path.glob("data/blobs/sessions/*/jobs/*/*")) == is_kept
        store.db.close()


def test_a_group_cannot_fill_the_queue(tmp_path, monkeypatch):
    monkeypatch.setattr(queue, "MOST_UNFINISHED", 2)
    monkeypatch.setattr(Jobs, "_dispatch", lambda _: None)
    with serving(tmp_path / "data") as client:
        session = acquired(client)
        first, _ = (begin_export(client, session) for _ in range(2))
        with refused(409, "2 unfinished jobs"):
            begin_export(client, session)
        with refused(409, "2 unfinished jobs"):
            ask_to_train(client, labelled_specimen(client))
        with refused(409, "2 unfinished jobs"):
            KspaceSession.create(client, lines=8)
        assert (client.scorers(), len(client.sessions())) == ([], 1)
        client.connection.post(f"/jobs/{first}/cancel")
        assert client.connection.get(f"/exports/{first}")["state"] == "failed"
        assert job(client, begin_export(client, session)).state == "queued"


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.binary(min_size=1, max_size=30), st.data())
def test_any_range_of_a_kept_file_is_read_back(tmp_path_factory, content, data):
    folder, row = tmp_path_factory.mktemp("file"), JobRow(id="a", attempt=1, state="finished")
    (path := folder / "file").write_bytes(content)
    start = data.draw(st.integers(0, len(content) - 1))
    stop = data.draw(st.integers(start + 1, len(content)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "PART_BYTES", 7)
        row.result = files.keep_file(blobs := DiskBlobs(folder), row, path)
        assert b"".join(files.JobFile(blobs, row).read(start, stop)) == content[start:stop]
    assert path.stat().st_size == 0


def test_a_zipped_folder_keeps_its_name_and_frees_its_room(tmp_path):
    (tmp_path / "run.zarr/0").mkdir(parents=True)
    (tmp_path / "run.zarr/0/chunk").write_bytes(b"pixels")
    files.move_into_zip(tmp_path / "run.zarr", tmp_path / "run.zip")
    with ZipFile(tmp_path / "run.zip") as zipped:
        assert zipped.read("run.zarr/0/chunk") == b"pixels"
    assert not (tmp_path / "run.zarr/0/chunk").exists()


def test_scratch_folders_go_with_their_owner_and_no_sooner(tmp_path):
    (orphan := tmp_path / "scratch/orphan").mkdir(parents=True)
    with scratch(tmp_path) as first, scratch(tmp_path) as second:
        assert [each.exists() for each in (orphan, first, second)] == [False, True, True]
    assert not any(tmp_path.glob("scratch/*"))

"""A disk that is full, and deletions and uploads that are cut short."""

import errno
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
import tifffile
from sqlalchemy.orm import Session

from dwellwise import Client
from harness.jobs import acquired
from harness.servers import KEY, ServerProcess, eventually
from models.sessions import PosteriorRow
from services.platform.storage.blobs import DiskBlobs
from tests.support.bridges import Bridge
from tests.support.facility import bridged
from tests.support.workflow import refused, serving


@pytest.fixture
def small_disk(tmp_path):
    (folder := tmp_path / "disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", folder]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("this user cannot mount a small disk")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def fill(folder):
    with (folder / "someone-else's").open("ab", buffering=0) as file, suppress(OSError):
        while True:
            file.write(bytes(2**16))
    assert shutil.disk_usage(folder).free == 0


def test_a_full_disk_gives_a_pause_an_alarm_a_restart_and_a_way_out(small_disk, tmp_path, hook):
    hook.up, address = True, f"http://127.0.0.1:{hook.server_port}/"
    server = ServerProcess(small_disk, DWELLWISE_MIN_FREE_MB="1", DWELLWISE_WEBHOOK_URL=address)
    server.start()
    bridge = Bridge(server.url, tmp_path / "bridge")
    try:
        with Client(server.url, KEY) as client, bridge.running() as sem:
            old = acquired(client, 512, 512, slices=16)
            sem.before = lambda call: call == ("scan", 2) and fill(small_disk)
            session = client.create_session(**bridged(bridge.name), slices=3)

            assert "disk is full" in session.wait().reason
            eventually(lambda: any(each["event"] == "paused" for each in hook.heard))
            server.kill()
            fill(small_disk)
            server.start()
            fill(small_disk)
            old.delete()
            session.resume()

            assert session.wait().state == "finished"
            assert sem.scans_and_cuts == [
                ("scan", 1),
                ("cut", 1),
                ("scan", 2),
                ("cut", 2),
                ("scan", 3),
            ]
    finally:
        server.kill()


def test_a_deletion_that_finds_no_room_frees_its_pixels_first(own, tmp_path, monkeypatch):
    session, commit = acquired(own), Session.flush
    pixels = tmp_path / "data/blobs/sessions" / session.id

    def flush(db, *given):
        if pixels.exists() and db.new:
            raise OSError(errno.ENOSPC, "the database's disk is full")
        commit(db, *given)

    monkeypatch.setattr(Session, "flush", flush)
    session.delete()

    assert (own.sessions(), pixels.exists()) == ([], False)


def test_an_array_upload_leaves_the_reserve_alone(own, monkeypatch):
    made = own.connection.post("/specimens", {"name": "a", "slices": 1, "height": 8, "width": 8})
    nearly_full = shutil.disk_usage("/")._replace(free=150_000_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: nearly_full)

    with refused(413, "reserve"):
        own.connection.put_array(f"/specimens/{made['id']}/slices/0/image", np.ones((8, 8)))


def blobs_of(data_dir, kind):
    return list((data_dir / "blobs" / kind).rglob("*.zst"))


def test_a_deletion_that_is_cut_short_is_finished_by_the_next_server(tmp_path, monkeypatch):
    def stop(*_):
        raise OSError("as if killed here")

    with serving(data_dir := tmp_path / "data") as client, monkeypatch.context() as patch:
        session = acquired(client, slices=3)
        patch.setattr(DiskBlobs, "delete_folder", stop)
        with refused(500, "error"):
            session.delete()
        assert len(blobs_of(data_dir, "sessions")) == 3
    with serving(data_dir) as client:
        eventually(lambda: not blobs_of(data_dir, "sessions"))


def test_a_kill_during_an_upload_leaves_nothing(server_process, tmp_path):
    tifffile.imwrite(file := tmp_path / "stack.tif", np.zeros((3000, 64, 64), np.uint8))
    with Client(server_process.url, KEY) as client, ThreadPoolExecutor(1) as pool:
        kept = client.upload_specimen("kept", np.ones((1, 8, 8)))
        upload = pool.submit(client.upload_file, file)
        eventually(lambda: len(blobs_of(server_process.data_dir, "specimens")) > 10)
        server_process.kill()
        assert upload.exception()
        server_process.start()

        eventually(lambda: len(blobs_of(server_process.data_dir, "specimens")) == 1)
        assert client.specimen(kept.id).image(0).all()
        assert list(server_process.data_dir.glob("scratch/*/")) == []


def test_a_deleted_session_leaves_nothing_in_the_database_s_files(own, store, tmp_path):
    def files():
        """Read by another process, as closing a file would drop this one's locks on it."""
        return subprocess.check_output(["cat", *tmp_path.glob("data/dwellwise.sqlite*")])

    session, secret = acquired(own), os.urandom(64)
    with store.db.write() as db:
        db.add_all(
            PosteriorRow(session_id=session.id, round=n, arrays=secret * size)
            for n, size in enumerate((1, 100, 100_000))
        )
    assert secret in files()

    session.delete()

    eventually(lambda: (tmp_path / "data/dwellwise.sqlite").stat().st_size < 10**6)
    assert secret not in files()

"""A store that has lost a blob, or its database: it says so, and its backups stay."""

import json
import shutil
import stat
import subprocess

import numpy as np
import pytest

from dwellwise import Client
from harness.servers import DWELLWISE, KEY, environment, external
from services.backup.folder import backups_in
from services.backup.restore import check
from services.core import geometry
from services.core.errors import RefusalError
from services.imaging import questions
from tests.support.stores import bring_back, pixels_for, place, quietly, serving, take
from tests.support.workflow import refused


@pytest.fixture
def live(tmp_path):
    with serving(settings := place(tmp_path / "data")) as client:
        client.settings = settings
        yield client


@pytest.fixture
def command(tmp_path):
    def run(*arguments, **variables):
        env = environment(tmp_path, DWELLWISE_DATA_DIR=str(tmp_path / "data"), **variables)
        words = [DWELLWISE, *map(str, arguments)]
        return subprocess.run(words, env=env, cwd=tmp_path, capture_output=True, text=True)

    return run


def acquire(client):
    session = client.create_session(policy="uniform", slices=3, instrument=external())
    session.answer_all(pixels_for)
    return session


def flip_a_byte(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 255
    path.write_bytes(data)


def damage(tmp_path, session, harm=flip_a_byte):
    """The last answer of slice 1."""
    blobs = (tmp_path / "data/blobs/sessions" / session.id / "1").iterdir()
    harm(max(blobs, key=lambda path: path.stat().st_mtime_ns))
    questions._RECENT.clear()
    return list(session.history(1))[-1]


def told(session):
    return [(e.kind, e.slice) for e in session.events() if e.kind in ("damaged", "repaired")]


@pytest.mark.parametrize("harm", [flip_a_byte, lambda path: path.unlink()])
def test_damage_names_its_slice_and_the_same_answer_mends_it(live, tmp_path, monkeypatch, harm):
    monkeypatch.setattr(geometry, "SECTOR_SIDE", 48)  # so that the reply has several bands
    session = acquire(live)
    image = session.image(1)
    question = damage(tmp_path, session, harm)

    for path in ("slices/1/image", "pictures/1/image.png", f"questions/{question.id}/answer"):
        with refused(409, f"question {question.id} on slice 1 of session {session.id} is missing"):
            live.connection.request("GET", f"{session.path}/{path}")
    with refused(409, "is missing or damaged"):
        session.answer(question, pixels_for(question) + 1)
    assert session.image(2).any()
    session.answer(question, pixels_for(question))

    np.testing.assert_array_equal(session.image(1), image)
    assert told(session) == [("damaged", 1), ("repaired", 1)]


def test_verify_and_a_repeat_backup_find_damage_which_the_backup_mends(live, tmp_path, command):
    session = acquire(live)
    take(live.settings, tmp_path / "backups")
    assert command("verify").returncode == 0
    damage(tmp_path, session)

    at_server = {"DWELLWISE_URL": live.url, "DWELLWISE_API_KEY": KEY}
    exports = [command("export", session.id, to, **at_server) for to in ("a.ome.tif", "b.ome.zarr")]
    assert not list(tmp_path.glob("?.ome*"))
    for found in (*exports, command("verify"), command("backup", "backups")):
        assert found.returncode == 1
        assert f"on slice 1 of session {session.id} is missing or damaged" in found.stderr
    mended = command("verify", "--repair-from", "backups", "--json")

    report = json.loads(mended.stdout)
    assert (mended.returncode, len(report["repaired"]), report["damaged"]) == (0, 1, [])
    assert session.image(1).any()
    assert told(session) == [("damaged", 1), ("repaired", 1)]


def test_a_backup_with_gaps_says_so(live, tmp_path, command):
    damage(tmp_path, acquire(live))
    take(live.settings, tmp_path / "backups", skip_lost=True)

    checked = command("restore", "backups", "--check")
    restored = command("restore", "backups", "--data-dir", "new")

    assert (checked.returncode, restored.returncode) == (1, 0)
    for each in (checked, restored):
        assert "with gaps" in each.stdout
        assert "the backup lacks the answer to question 2 on slice 1" in each.stderr


def test_pixels_without_their_database_are_refused_and_their_backup_stays(tmp_path):
    settings, folder = place(tmp_path / "data"), tmp_path / "backups"
    with serving(settings) as client:
        session = acquire(client)
    good = take(settings, folder).file
    for path in settings.data_dir.glob("dwellwise.sqlite*"):
        path.unlink()

    for _ in range(2):
        with pytest.raises(RefusalError, match="DWELLWISE_DATABASE_URL"), serving(settings):
            pass
    with pytest.raises(RefusalError, match="no server has used it"):
        take(settings, folder, keep=1)
    with serving(other := place(tmp_path / "other")):
        newest = [take(other, folder, keep=1).file for _ in range(2)][-1]

    assert backups_in(folder) == [good, newest]
    assert check(good, quietly).blobs == 3
    bring_back(good, settings)
    with serving(settings) as client:
        assert client.session(session.id).image(2).any()


def test_a_restore_brings_no_revoked_key_back(live, tmp_path):
    gone, staying = (live.create_key(name, "viewer") for name in ("gone", "staying"))
    take(live.settings, tmp_path / "backups")
    live.revoke_key(gone.id)

    target = place(tmp_path / "new")
    assert bring_back(tmp_path / "backups", target).suspended_keys == 2

    with serving(target) as admin:
        restored = admin.keys()
        assert [each.is_suspended for each in restored] == [True, True]
        admin.reinstate_key(staying.id)
        with Client(admin.url, staying.key) as client:
            assert client.me().name == "staying"
        with Client(admin.url, gone.key) as client, refused(401, "valid key"):
            client.me()


def test_nothing_is_readable_by_others_in_folders_that_are(tmp_path):
    def exposed(folder):
        modes = {path.name: path.stat().st_mode for path in folder.iterdir()}
        harmless = ("ballast", "server.lock", "backup.lock")
        return [n for n, mode in modes.items() if stat.S_IMODE(mode) & 0o77 and n not in harmless]

    data, backups, older = (tmp_path / name for name in ("data", "backups", "older"))
    for folder in (data, backups):
        folder.mkdir()
        folder.chmod(0o755)
    with serving(place(data)) as client:
        acquire(client)
        take(place(data), backups)
        assert exposed(data) == exposed(backups) == []
    for path in shutil.copytree(data, older).iterdir():
        path.chmod(0o755)
    with serving(place(older)):
        assert exposed(older) == []

"""Backing up and restoring, during runs and after mishaps."""

import json
import shutil
import sqlite3
import subprocess
from contextlib import closing
from datetime import UTC, datetime

import numpy as np
import pytest
from sqlalchemy import text

from harness.seaweed import WEED, Seaweed, settings_of
from harness.servers import DWELLWISE, KEY, environment, eventually, external
from services.backup.folder import backups_in, seal
from services.backup.restore import check, find
from services.core.errors import RefusalError
from tests.support.bridges import Bridge, refusal, simulate
from tests.support.facility import bridged
from tests.support.stores import (
    answer_batch,
    bring_back,
    opened,
    pixels_for,
    place,
    quietly,
    serving,
    take,
)


def acquire(client, slices=2):
    session = client.create_session(policy="uniform", slices=slices, instrument=external())
    session.answer_all(pixels_for)
    return session


def answers_in(folder):
    return sorted(folder.glob("blobs/sessions/**/*.zst"))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def live(tmp_path):
    settings = place(tmp_path / "data")
    with serving(settings) as client:
        client.settings = settings
        yield client


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "backups"


@pytest.mark.parametrize(
    "databases",
    [("sqlite", "sqlite"), ("sqlite", "postgres"), ("postgres", "sqlite")],
    ids="-".join,
)
def test_a_run_that_is_backed_up_under_way_goes_on_to_the_same_stack(
    databases, tmp_path, folder, request
):
    source, target = (
        place(tmp_path / name, request.getfixturevalue("postgres").new_database())
        if database == "postgres"
        else place(tmp_path / name)
        for name, database in zip(("source", "target"), databases, strict=True)
    )
    with serving(source) as first:
        original = simulate(first, slices=1000, name='Zoë\'s "cortex"')
        eventually(lambda: original.info().slices_done >= 1)
        counts = []

        def let_it_run(_):  # so that the store changes between one table and the next
            if len(counts) < 5:
                counts.append(original.info().usage.questions)
                eventually(lambda: original.info().usage.questions > counts[-1])

        take(source, folder, let_it_run)
        assert bring_back(folder, target).halted == []
        original.finish()
        with serving(target) as second:
            restored = second.session(original.id)
            slices = original.wait().slices_done
            eventually(lambda: restored.info().slices_done >= slices)
            restored.cancel()
            assert restored.info().name == original.info().name
            assert restored.info().created_at == original.info().created_at
            for n in range(slices):
                np.testing.assert_array_equal(restored.image(n), original.image(n))
                np.testing.assert_array_equal(restored.posterior(n), original.posterior(n))


def test_a_restored_session_never_touches_a_block_that_may_have_moved_on(live, tmp_path, folder):
    bridge = Bridge(live.url, tmp_path / "bridge")
    with bridge.running() as microscope:
        microscope.before = lambda call: call == ("cut", 2) and take(live.settings, folder)
        owner, queued = (
            live.create_session(**bridged(bridge.name), slices=slices) for slices in (4, 1)
        )
        assert owner.wait().state == "finished"

    halted = bring_back(folder, target := place(tmp_path / "target")).halted
    assert {(each.id, each.state) for each in halted} == {
        (owner.id, "failed"),
        (queued.id, "failed"),
    }
    with serving(target) as client:
        restored, again = client.session(owner.id), Bridge(client.url, bridge.folder)
        assert "may have been cut" in restored.info().reason
        assert refusal(restored.resume).startswith("409")
        assert refusal(restored.confirm_cut).startswith("409")
        np.testing.assert_array_equal(restored.image(1), owner.image(1))
        again.name = bridge.name
        with again.running() as microscope:
            eventually(lambda: not client.instruments()[0].cut_in_doubt)  # the bridge knows better
            new = client.create_session(**bridged(bridge.name))
            assert new.wait().state == "finished"
        assert microscope.scans_and_cuts == [("scan", 1)]


def test_the_commands_move_a_paused_run_to_postgres(live, tmp_path, folder, postgres):
    def run(*arguments, **variables):
        command, env = [DWELLWISE, *map(str, arguments)], environment(tmp_path, **variables)
        return subprocess.run(command, env=env, capture_output=True, text=True)

    session = live.create_session(policy="uniform", slices=3, instrument=external())
    answer_batch(session)
    taken = json.loads(run("backup", folder, "--data-dir", tmp_path / "data", "--json").stdout)
    assert taken["new_blobs"] == 1
    assert run("restore", taken["file"], "--check").stdout.startswith("intact")

    target = place(tmp_path / "target", database := postgres.new_database())
    with serving(target):
        pass  # a server's start alone leaves no data
    options = "--data-dir", target.data_dir, "--keep-open"
    assert "now paused" in run("restore", folder, *options, DWELLWISE_DATABASE_URL=database).stderr
    with serving(target) as client:
        moved = client.session(session.id)
        assert moved.questions(wait=0).questions == []
        assert "resume only if nothing was scanned or cut" in moved.info().reason
        moved.resume()
        assert moved.answer_all(pixels_for).state == "finished"
        np.testing.assert_array_equal(moved.image(0), session.image(0))


@pytest.mark.skipif(not WEED, reason="SeaweedFS is not installed")
def test_a_store_moves_to_a_bucket_and_is_backed_up_from_there(live, tmp_path, folder):
    session = acquire(live)
    take(live.settings, folder)
    with Seaweed() as s3:
        in_s3 = settings_of(s3.new_bucket(), data_dir=tmp_path / "s3", api_key=KEY, port=0)
        bring_back(folder, in_s3)
        assert answers_in(in_s3.data_dir) == []
        with serving(in_s3) as client:
            doomed = [acquire(client)]
            take(in_s3, tmp_path / "again", lambda _: doomed and doomed.pop().delete())
    bring_back(tmp_path / "again", target := place(tmp_path / "target"))
    with serving(target) as client:
        np.testing.assert_array_equal(client.session(session.id).image(1), session.image(1))


def test_a_repeat_copies_what_is_new_and_keeps_what_was_deleted(live, tmp_path, folder):
    deleted = acquire(live)
    first = take(live.settings, folder)
    deleted.delete()
    acquire(live, 3)
    assert (first.new_blobs, take(live.settings, folder).new_blobs) == (2, 3)
    assert take(live.settings, folder).new_blobs == 0

    bring_back(first.file, target := place(tmp_path / "target"))
    with serving(target) as client:
        assert client.session(deleted.id).image(1).any()
    take(live.settings, folder, keep=2)
    assert [check(each, quietly).blobs for each in backups_in(folder)] == [3, 3]
    assert len(answers_in(folder)) == 3


def test_a_deletion_during_a_backup_leaves_it_whole(live, folder):
    doomed, _ = [acquire(live)], acquire(live, 3)
    taken = take(live.settings, folder, lambda _: doomed and doomed.pop().delete())
    assert (taken.lost_blobs, check(taken.file, quietly).blobs) == (0, 3)


def test_a_failed_backup_harms_neither_the_last_one_nor_the_next(live, folder):
    acquire(live)
    first = take(live.settings, folder)
    before = contents(folder)
    acquire(live)

    def fail_at_the_end(share):
        if share == 1:
            raise OSError("the disk is gone")

    with pytest.raises(OSError, match="gone"):
        take(live.settings, folder, fail_at_the_end, keep=1)
    assert before.items() <= contents(folder).items()
    assert find(folder) == first.file
    torn = next(path for path in answers_in(folder) if path not in before)
    torn.write_bytes(torn.read_bytes()[:50])
    assert take(live.settings, folder).new_blobs == 1
    assert check(find(folder), quietly).blobs == 4


def test_a_store_that_has_lost_a_blob_is_backed_up_only_on_request(live, tmp_path, folder):
    acquire(live)
    (lost := answers_in(tmp_path / "data")[0]).unlink()
    with pytest.raises(RefusalError, match=lost.name):
        take(live.settings, folder)
    assert backups_in(folder) == []
    assert take(live.settings, folder, skip_lost=True).lost_blobs == 1
    assert bring_back(folder, place(tmp_path / "target")).blobs == 1


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


def truncate(path):
    path.write_bytes(path.read_bytes()[:-3])


def test_damage_is_found_and_restores_nothing(live, tmp_path, folder):
    acquire(live)
    file = take(live.settings, folder).file
    target, whole = place(tmp_path / "target"), contents(folder)
    harms = [
        (path, harm) for path in (file, answers_in(folder)[0]) for harm in (flip_a_bit, truncate)
    ]
    for path, harm in [*harms, (answers_in(folder)[1], lambda path: path.unlink())]:
        shutil.rmtree(target.data_dir, ignore_errors=True)
        harm(path)
        for attempt in (lambda: check(file, quietly), lambda: bring_back(folder, target)):
            with pytest.raises(RefusalError, match="damaged") as refused:
                attempt()
            assert path.name in str(refused.value)
        path.write_bytes(whole[path])
    assert bring_back(folder, target).blobs == 2


def test_nothing_is_overwritten(live, tmp_path, folder):
    take(live.settings, folder)
    session = acquire(live)
    with pytest.raises(RefusalError, match="already holds"):
        bring_back(folder, live.settings)
    assert [each.id for each in live.sessions()] == [session.id]
    for taken in (tmp_path, tmp_path / "data"):
        with pytest.raises(RefusalError, match="a folder of its own"):
            take(live.settings, taken)
    with pytest.raises(RefusalError, match="another backup"):
        take(live.settings, folder, lambda _: take(live.settings, folder))
    with pytest.raises(RefusalError, match="no complete backup"):
        find(tmp_path / "data")


def test_an_older_schema_is_backed_up_as_it_is_and_a_newer_one_is_refused(tmp_path, folder):
    with opened(old := place(tmp_path)) as store:
        store.db.migrate("0001")
        with store.db.write() as db:
            db.execute(
                text("""INSERT INTO specimens (id, owner, "group", created_at, name, slices, height,
                width) VALUES ('s', 'admin', 'default', '2026-01-02 03:04:05', 'old', 1, 8, 8)""")
            )
    file = take(old, folder).file
    with opened(old) as store, store.db.read() as db:
        assert db.scalar(text("SELECT * FROM alembic_version")) == "0001"
    bring_back(folder, target := place(tmp_path / "target"))
    with serving(target) as client:
        assert [each.name for each in client.specimens()] == ["old"]

    with closing(sqlite3.connect(file)) as db, db:
        db.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(RefusalError, match="newer release"):
        bring_back(seal(file, datetime.now(UTC)), place(tmp_path / "other"))

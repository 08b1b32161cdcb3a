"""Migrations and connections, on whichever database the tests run on."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.operations import Operations
from sqlalchemy import MetaData, func, select, text

from harness.postgres import PASSWORD, free_port
from harness.servers import DWELLWISE, ServerProcess, environment
from models import Base
from models.imaging import InstrumentRow
from models.sessions import EventRow, SessionRow
from services.core.errors import ConflictError
from services.platform.storage import sqlite
from services.platform.storage.database import Database
from services.platform.storage.postgres import lock

BLANKS = {str: "", int: 0, float: 0.0, bool: False, datetime: datetime(2026, 1, 1, tzinfo=UTC)}


@pytest.fixture
def database(tmp_path, new_database):
    opened = Database(new_database() or f"sqlite:///{tmp_path}/test.sqlite")
    opened.migrate()
    yield opened
    opened.close()


def add_session(database):
    with database.write() as db:
        row = SessionRow(owner="a", group="g", kind="image", settings={}, request_digest="")
        db.add(row)
        db.flush()
        db.add(EventRow(session_id=row.id, kind="warning", message="kept"))


def test_the_migrations_build_the_models_tables(database):
    with database.read() as db:
        assert compare_metadata(MigrationContext.configure(db.connection()), Base.metadata) == []


def test_a_read_sees_one_moment(database):
    count = select(func.count(SessionRow.id))
    with database.read() as db:
        assert db.scalar(count) == 0
        add_session(database)
        assert db.scalar(count) == 0
    with database.read() as db:
        assert db.scalar(count) == 1


def test_a_migration_that_copies_a_table_keeps_its_children(database):
    if database.is_shared:
        pytest.skip("PostgreSQL alters a table in place")
    add_session(database)
    with sqlite.migrating(database.writing) as connection:
        operations = Operations(MigrationContext.configure(connection))
        with operations.batch_alter_table("sessions", recreate="always"):
            pass
    with database.write() as db:
        assert db.scalars(select(EventRow.message)).all() == ["kept"]
        assert db.scalar(text("PRAGMA foreign_keys")) == 1


def test_an_upgrade_holds_back_the_sessions_that_were_queued(tmp_path, new_database):
    database = Database(new_database() or f"sqlite:///{tmp_path}/test.sqlite")
    database.migrate("0008")
    with closing(database):
        with database.write() as db:
            released = MetaData()
            released.reflect(db.connection())

            def add(table, **values):
                columns = [each for each in released.tables[table].c if not each.nullable]
                blank = {each.name: BLANKS.get(each.type.python_type, {}) for each in columns}
                db.execute(released.tables[table].insert().values(blank | values))

            add("instruments", name="sem")
            add("sessions", id="a", instrument="sem", state="running", claimant="pc", cut="begun")
            add("sessions", id="b", instrument="sem", state="running")
            add("sessions", id="c", state="running")

        database.migrate()

        with database.read() as db:
            states = db.scalars(select(SessionRow.state).order_by(SessionRow.id)).all()
            assert states == ["running", "paused", "running"]
            assert "load its specimen" in db.scalar(select(EventRow.message))
            instrument = db.get(InstrumentRow, "sem")
            assert (instrument.claimant, instrument.cut_in_doubt) == ("pc", True)


def test_a_newer_releases_database_is_refused(database):
    with database.write() as db:
        db.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(ConflictError, match="newer release"):
        database.migrate()


def test_servers_that_start_at_once_migrate_once(postgres, tmp_path):
    url = postgres.new_database()
    servers = [ServerProcess(tmp_path, DWELLWISE_DATABASE_URL=url) for _ in range(2)]
    database = Database(url)
    try:
        with ThreadPoolExecutor() as pool, database.reading.connect() as holder:
            # Both get as far as the migration before either may begin it.
            lock(holder, "migrations")
            starts = [pool.submit(server.start) for server in servers]
            while holder.scalar(text("SELECT count(*) FROM pg_locks WHERE NOT granted")) < 2:
                assert not any(start.done() for start in starts)
                time.sleep(0.1)
        assert [start.exception() for start in starts] == [None, None]
        with database.read() as db:
            assert db.scalar(text("SELECT count(*) FROM replicas")) == 2
    finally:
        database.close()
        for server in servers:
            server.kill()


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("postgresql://me:{password}@127.0.0.1:{port}/lab", "Connection refused"),
        ("postgresql://me:{password}:127.0.0.1/lab", "must look like"),
        ("mysql://me:{password}@127.0.0.1:{port}/lab", "must look like"),
    ],
)
def test_a_bad_url_is_named_without_its_password(tmp_path, url, cause):
    url = url.format(password=PASSWORD, port=free_port())
    variables = environment(tmp_path, DWELLWISE_DATABASE_URL=url)
    command = [DWELLWISE, "serve", "--port", "0"]
    refused = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert refused.returncode == 1
    assert cause in refused.stderr
    assert PASSWORD not in refused.stderr
    assert "Traceback" not in refused.stderr

"""Tests drive a real server through the real client."""

import os
import subprocess

import httpx
import pytest

from app.server import serving_in_background
from app.settings import Settings
from dwellwise import Client
from harness.postgres import PROGRAMS, Postgres
from harness.servers import DWELLWISE, KEY, ServerProcess, environment
from services.platform.jobs.queue import Jobs
from services.platform.storage.store import Location, Store
from tests.support.bridges import Bridge
from tests.support.facility import running_facility
from tests.support.webhook import listening
from tests.support.workflow import serving


def pytest_addoption(parser):
    parser.addoption("--postgres", action="store_true", help="serve from PostgreSQL, not SQLite")


@pytest.fixture(scope="session")
def postgres(request):
    if not PROGRAMS and not request.config.getoption("--postgres"):
        pytest.skip("PostgreSQL is not installed")
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def new_database(request):
    """Gives the URL of an empty database, or None for the default."""
    if request.config.getoption("--postgres"):
        return request.getfixturevalue("postgres").new_database
    return lambda: None


@pytest.fixture(scope="module")
def url(tmp_path_factory, new_database):
    """A server for each module, so that their order does not matter."""
    settings = Settings(
        data_dir=tmp_path_factory.mktemp("server"),
        host="127.0.0.1",
        port=0,
        api_key=KEY,
        database_url=new_database(),
    )
    with serving_in_background(settings) as address:
        yield address


@pytest.fixture
def client(url):
    with Client(url, KEY) as opened:
        yield opened


@pytest.fixture
def http(url):
    """For requests that the client would not make."""
    with httpx.Client(
        base_url=url, headers={"Authorization": f"Bearer {KEY}"}, trust_env=False
    ) as raw:
        yield raw


@pytest.fixture
def cli(url, tmp_path):
    """Runs `dwellwise ARGUMENTS` against the server, in the test's folder."""

    def run(*arguments):
        return subprocess.run(
            [DWELLWISE, *map(str, arguments)],
            cwd=tmp_path,
            env=environment(tmp_path, DWELLWISE_URL=url, DWELLWISE_API_KEY=KEY),
            capture_output=True,
            text=True,
        )

    return run


@pytest.fixture
def server_process(tmp_path, new_database):
    """A `dwellwise serve` of the test's own, which it may kill and start again."""
    server = ServerProcess(tmp_path, DWELLWISE_DATABASE_URL=new_database() or "")
    server.start()
    yield server
    server.kill()


@pytest.fixture(scope="module")
def facility(tmp_path_factory, new_database):
    with running_facility(tmp_path_factory.mktemp("facility"), new_database()) as running:
        yield running


@pytest.fixture
def bridge(url, tmp_path, monkeypatch):
    monkeypatch.setattr("dwellwise.bridge.POLL_S", 0.05)
    monkeypatch.setattr("dwellwise.connection.RETRY_DELAYS_S", ())
    return Bridge(url, tmp_path / "bridge")


@pytest.fixture
def own(tmp_path, monkeypatch):
    """A client of a server that has nothing else on it, and leaves its jobs queued."""
    monkeypatch.setattr(Jobs, "_dispatch", lambda _: None)
    with serving(tmp_path / "data") as client:
        yield client


@pytest.fixture
def store(own, tmp_path):
    opened = Store(Location(tmp_path / "data"))
    yield opened
    opened.db.close()


@pytest.fixture
def hook():
    with listening() as server:
        yield server


@pytest.fixture(autouse=True)
def _own_home(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in [name for name in os.environ if name.startswith("DWELLWISE_")]:
        monkeypatch.delenv(name)

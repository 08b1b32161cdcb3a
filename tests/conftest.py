"""Tests drive a real server through the real client."""

import os
import subprocess

import httpx
import pytest

from app.server import serving_in_background
from app.settings import Settings
from dwellwise import Client
from tests.support import DWELLWISE, KEY, ServerProcess, environment


@pytest.fixture(scope="session")
def url(tmp_path_factory):
    settings = Settings(
        data_dir=tmp_path_factory.mktemp("server"),
        host="127.0.0.1",
        port=0,
        api_key=KEY,
        database_url=None,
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
def server_process(tmp_path):
    """A `dwellwise serve` of the test's own, which it may kill and start again."""
    server = ServerProcess(tmp_path)
    server.start()
    yield server
    server.kill()


@pytest.fixture(autouse=True)
def _own_home(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in [name for name in os.environ if name.startswith("DWELLWISE_")]:
        monkeypatch.delenv(name)

import pytest

from services.jobs.queue import Jobs
from services.storage.store import Location, Store
from tests.workflow.support import serving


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

import pytest

from tests.instruments.rig import Bridge


@pytest.fixture
def bridge(url, tmp_path, monkeypatch):
    monkeypatch.setattr("dwellwise.bridge.POLL_S", 0.05)
    monkeypatch.setattr("dwellwise.connection.RETRY_DELAYS_S", ())
    return Bridge(url, tmp_path / "bridge")

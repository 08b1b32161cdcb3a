"""Every release's store opens, reads as it did, and goes on."""

import json
import tarfile
from pathlib import Path

import pytest

from dwellwise import Client, DwellwiseError
from dwellwise.wire.sessions import ENDED
from tests.stores.reading import finish, read
from tests.support.stores import bring_back, place, serving, take

ARCHIVES = sorted(Path(__file__).parent.glob("*.tar.xz"))
assert ARCHIVES
NETWORK_ROUNDING = 1e-4  # relative; scorers compute in float32


def assert_holds(found, recorded, where):
    """A later release may add fields."""
    if isinstance(recorded, dict):
        for name, value in recorded.items():
            assert name in found, f"{where}: {name}"
            assert_holds(found[name], value, f"{where}: {name}")
    elif isinstance(recorded, list):
        assert len(found) == len(recorded), where
        for index, pair in enumerate(zip(found, recorded, strict=True)):
            assert_holds(*pair, f"{where}[{index}]")
    elif isinstance(recorded, float):
        rounding = NETWORK_ROUNDING if "/prediction/" in where else 1e-6
        assert found == pytest.approx(recorded, rel=rounding), where
    else:
        assert found == recorded, where


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name)
def data_dir(request, tmp_path):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path / "data", filter="data")
    return tmp_path / "data"


def check(client, data_dir, is_kept=lambda path: True):
    recorded = json.loads((data_dir / "recorded.json").read_text())
    for path in filter(is_kept, recorded["replies"]):
        assert_holds(read(client, path), recorded["replies"][path], path)
    with Client(client.url, recorded["keys"]["valid"]) as viewer:
        assert viewer.sessions() == client.sessions()
    revoked = Client(client.url, recorded["keys"]["revoked"])
    with revoked, pytest.raises(DwellwiseError, match="valid key"):
        revoked.sessions()


def go_on(client):
    unended = [info for info in client.sessions() if info.state not in ENDED]
    assert unended
    for info in unended:
        assert finish(client, info).state == "finished", client.session(info.id).info()
        if info.kind == "image":
            assert client.session(info.id).scans(info.slices - 1).any()


def is_measured(path):
    return path.endswith(("/answer", "/slices/0/image", "/slices/0/scans", "/weights"))


def test_a_store_opens_in_place(data_dir):
    with serving(place(data_dir)) as client:
        check(client, data_dir)
        go_on(client)
        check(client, data_dir, is_measured)


def test_a_store_moves_through_a_backup(data_dir, tmp_path, new_database):
    taken = take(place(data_dir), tmp_path / "backups")
    stored = [path for path in data_dir.rglob("*.zst") if path.parent.name != "seals"]
    assert taken.blobs == len(stored)  # a key outside a `blob` column would be missed
    target = place(tmp_path / "new", new_database())
    halted = [
        each.id for each in bring_back(taken.file, target, keep_open=True, keep_keys=True).halted
    ]

    def tells_no_state(path):
        return not any(path.endswith((id, f"{id}/events")) for id in halted)

    with serving(target) as client:
        check(client, data_dir, tells_no_state)
        go_on(client)

import pytest

from tests.access.support import running_facility


@pytest.fixture(scope="module")
def facility(tmp_path_factory, new_database):
    with running_facility(tmp_path_factory.mktemp("facility"), new_database()) as running:
        yield running

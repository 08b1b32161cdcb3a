import numpy as np
import pytest

from dwellwise import DwellwiseError
from harness.servers import external


def test_an_external_instrument_acquires_a_stack(client):
    session = client.create_session(policy="uniform", instrument=external(), slices=3)
    assert [q.slice for q in session.questions(wait=0).questions] == [0]

    last = session.answer_all(lambda q: np.full(q.shape, 10 + q.slice, np.uint8))

    assert last.state == "finished"
    for index in range(3):
        assert (session.image(index) == 10 + index).all()
        assert (session.scans(index) == 600).all()
    assert session.info().usage.mean_scans == 600
    with pytest.raises(DwellwiseError, match="not 3"):
        session.image(3)


def test_an_empty_request_runs_on_the_simulator(client):
    info = client.create_session().wait()

    assert (info.state, info.slices_done) == ("finished", 5)
    assert info.usage.mean_scans < 100

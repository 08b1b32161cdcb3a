"""What the workflow's tests share."""

from contextlib import contextmanager
from unittest import mock

import pytest

from app.server import serving_in_background
from app.settings import Settings
from dwellwise import Client, DwellwiseError, npy
from dwellwise.wire.sessions import Timing
from harness.servers import KEY, external
from models.jobs import JobRow
from models.scorers import ScorerRow
from services.core.geometry import Rect
from services.numerics.scorers.catalogue import builtin_path
from services.numerics.scorers.neural import NeuralScorer
from services.platform.storage.store import Location, Store
from services.simulators.tissue import SyntheticTissue
from services.training.job import train_scorer

SEM = {"driver": "simulated", "height": 512, "width": 512, "command_overhead_ms": 5}


@contextmanager
def serving(data_dir):
    settings = Settings(data_dir=data_dir, port=0, api_key=KEY, database_url=None)
    with serving_in_background(settings) as url, Client(url, KEY) as client:
        yield client


@contextmanager
def refused(status, words):
    with pytest.raises(DwellwiseError, match=words) as raised:
        yield raised
    assert raised.value.status == status


def add_twin(data_dir, specimen="none", pixel_size_nm=None, kind="neural"):
    """A built-in scorer again as `twin`, which spares a test the training."""
    store, owner = Store(Location(data_dir)), {"owner": "admin", "group": "default"}
    job = JobRow(kind="train", request={"specimen": specimen}, state="finished", **owner)
    blob = store.blobs.put("scorers", builtin_path(kind).read_bytes())
    row = ScorerRow(name="twin", kind=kind, job=job, blob=blob, **owner)
    row.pixel_size_nm = pixel_size_nm
    with store.db.write() as db:
        db.add(row)
    store.db.close()
    return row.id


def ask_to_train(client, specimen, **settings):
    return client.connection.post("/scorers", {"name": "x", "specimen": specimen} | settings)["job"]


def training_set(store, job):
    """Runs the job up to where it hands its data to the scorer."""
    with store.db.read() as db:
        row = db.get(JobRow, job["id"])
    with (
        mock.patch.object(NeuralScorer, "train", side_effect=StopIteration) as train,
        pytest.raises(StopIteration),
    ):
        train_scorer(store, row, print)
    return train.call_args.args[0]


def audited_session(client, **settings):
    """Paused, once the audit has drawn a tile."""
    session = client.create_session(instrument=SEM, slices=1000, **settings)
    session.wait(
        lambda info: info.missed_share and info.missed_share.audited_patches and session.pause()
    )
    return session


def slow_session(client):
    """Finished. Its one scan took 2 s by the instrument's own clock, after 7 s of waiting."""
    session = client.create_session(policy="uniform", instrument=external())
    (question,) = session.questions().questions
    pixels = SyntheticTissue(0).window(0, Rect.of(question))
    session.send_answer(question.id, npy.dumps(pixels), Timing(scan_s=2, waited_s=7))
    session.wait()
    return session

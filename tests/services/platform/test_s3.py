"""Blobs in a real S3 server, behind replicas and a worker that share no disk."""

import io
from contextlib import ExitStack
from zipfile import ZipFile

import numpy as np
import pytest
import tifffile
from pydantic import ValidationError

from app.server import serving_in_background
from dwellwise import Client, npy
from harness.dask_cluster import DaskCluster
from harness.jobs import acquired, begin_export, ended, pixels
from harness.seaweed import WEED, Seaweed, settings_of
from harness.servers import KEY, eventually, external
from services.core.errors import ConflictError, UnavailableError
from services.core.geometry import Rect
from services.platform.storage.blobs import DiskBlobs
from services.platform.storage.s3 import S3Blobs
from services.simulators.tissue import SyntheticTissue


@pytest.fixture(scope="module")
def s3():
    if not WEED:
        pytest.skip("SeaweedFS is not installed")
    with Seaweed() as server:
        yield server


@pytest.fixture
def serve(tmp_path):
    """Starts a server with a data folder of its own, and gives its client."""
    with ExitStack() as stack:

        def start(name, variables):
            settings = settings_of(variables, data_dir=tmp_path / name, port=0, api_key=KEY)
            url = stack.enter_context(serving_in_background(settings))
            return stack.enter_context(Client(url, KEY))

        yield start


def blobs_in(variables):
    return S3Blobs(settings_of(variables).location().bucket)


@pytest.mark.parametrize("kind", ["disk", "s3"])
def test_both_stores_behave_alike(kind, request, tmp_path):
    blobs = DiskBlobs(tmp_path)
    if kind == "s3":
        blobs = blobs_in(request.getfixturevalue("s3").new_bucket())
    contents = {"a/b": b"", "a/b/c": np.random.default_rng(0).bytes(6_000_000), "a/bc": b"beside"}
    keys = [blobs.put(folder, data) for folder, data in contents.items()]
    assert [blobs.get(key) for key in keys] == list(contents.values())

    for _ in range(2):
        blobs.delete_folder("a/b")
        blobs.delete(keys[0])

    assert blobs.get(keys[2]) == b"beside"
    for key in keys[:2]:
        with pytest.raises(FileNotFoundError):
            blobs.get(key)


@pytest.mark.parametrize("missing", ["ENDPOINT", "BUCKET", "ACCESS_KEY", "SECRET_KEY"])
def test_nothing_about_s3_is_guessed(missing):
    given = {"ENDPOINT": "http://127.0.0.1:1", "BUCKET": "b", "ACCESS_KEY": "a", "SECRET_KEY": "s"}
    with pytest.raises(ValidationError, match=f"S3 also needs s3_{missing.lower()}"):
        settings_of({f"S3_{name}": value for name, value in given.items() if name != missing})


def test_aws_variables_change_nothing(s3, monkeypatch):
    bucket = s3.new_bucket()
    key = blobs_in(bucket).put("a", b"pixels")
    for name in ("ENDPOINT_URL", "ENDPOINT_URL_S3"):
        monkeypatch.setenv(f"AWS_{name}", bucket["DWELLWISE_S3_ENDPOINT"] + "/elsewhere")
    for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN", "REGION", "BUCKET"):
        monkeypatch.setenv(f"AWS_{name}", "other")
    assert blobs_in(bucket).get(key) == b"pixels"


def test_a_server_refuses_a_wrong_key_and_a_bucket_that_is_not_its_own(s3, serve, tmp_path):
    with pytest.raises(PermissionError, match="DWELLWISE_S3_SECRET_KEY"):
        serve("wrong", s3.new_bucket() | {"DWELLWISE_S3_SECRET_KEY": "wrong"})
    with serving_in_background(settings_of({}, data_dir=tmp_path / "used", port=0)):
        pass
    with pytest.raises(ConflictError, match="pixels are not in bucket"):
        serve("used", s3.new_bucket())


def test_an_outage_loses_no_answer_and_pauses_no_session(s3, serve):
    client = serve("server", bucket := s3.new_bucket())
    kept, truth = acquired(client, 512, 512), pixels((512, 512), 0)
    external_one = client.create_session(policy="uniform", slices=1, instrument=external(512, 512))
    [question] = external_one.questions().questions
    answer = f"/v1/sessions/{external_one.id}/questions/{question.id}/answer"
    sem = {"driver": "simulated", "height": 256, "width": 256, "command_overhead_ms": 5}
    simulated = client.create_session(policy="uniform", instrument=sem, slices=10_000)
    eventually(lambda: simulated.info().slices_done)

    s3.kill()
    try:
        with pytest.raises(UnavailableError):
            blobs_in(bucket).get("any")
        assert client.connection._http.put(answer, content=npy.dumps(truth)).status_code == 503
        done = simulated.info().slices_done
    finally:
        s3.start()

    eventually(lambda: simulated.info().slices_done > done + 1)
    simulated.cancel()
    assert "paused" not in [event.kind for event in simulated.events()]
    for slice in range(done + 2):
        assert np.isfinite(simulated.image(slice)).all()
    assert external_one.answer_all(lambda _: truth).state == "finished"
    for session in (kept, external_one):
        assert np.allclose(session.image(0), truth)


def test_replicas_and_a_worker_need_no_shared_disk(s3, postgres, serve, tmp_path):
    store = s3.new_bucket() | {"DWELLWISE_DATABASE_URL": postgres.new_database()}
    tissue, frame = SyntheticTissue(3), Rect(0, 128, 0, 256)
    for n in range(2):
        tifffile.imwrite(tmp_path / f"slice{n}.tif", tissue.window(n, frame))
        (tmp_path / "masks").mkdir(exist_ok=True)
        tifffile.imwrite(tmp_path / f"masks/slice{n}.tif", tissue.targets(n, frame))
    with DaskCluster(tmp_path, **store) as cluster:
        cluster.start_worker(DWELLWISE_DATA_DIR=str(tmp_path / "worker"))
        one, two = (serve(name, cluster.variables) for name in ("one", "two"))

        id = one.upload_file(tmp_path / "slice0.tif").specimen.id
        two.specimen(id).add_file(tmp_path / "slice1.tif")
        for n, client in enumerate((two, one)):
            client.specimen(id).upload_masks(tmp_path / f"masks/slice{n}.tif")
        export = begin_export(one, acquired(two), "ome.zarr.zip")
        scorer = two.train("shared", id, kind="svm")

        assert ended(two, export).state == "finished"
        assert one.connection.request("GET", f"/scorers/{scorer.id}/weights").content
        first, second = (c.connection.request("GET", f"/jobs/{export}/file") for c in (one, two))
    assert first.content == second.content
    with ZipFile(io.BytesIO(first.content)) as zipped:
        assert zipped.testzip() is None
        assert any(name.endswith(".ome.zarr/zarr.json") for name in zipped.namelist())
    assert not list(tmp_path.glob("*/blobs"))

"""The clean view, through the server, the client and the commands."""

import io
import json

import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image

from app.server import serving_in_background
from app.settings import Settings
from dwellwise import Client, DwellwiseError
from dwellwise.jobs import wait_for
from dwellwise.wire.instruments import Noise
from dwellwise.wire.scorers import JobInfo
from harness.servers import KEY, external
from models.jobs import JobRow
from services.core import geometry
from services.core.geometry import Rect
from services.numerics.design.pixels_clean import fit_scales, reconstruct
from services.numerics.noise import noisy_mean
from services.platform.storage.store import Location, Store
from services.results.clean.job import reconstruct_slices
from services.simulators.tissue import SyntheticTissue

SHAPE = (96, 128)
TRUTH = [SyntheticTissue(1).window(n, Rect.whole(SHAPE)) for n in range(3)]


def scanner(seed=0):
    rng = np.random.default_rng(seed)

    def scan(question):
        truth = TRUTH[question.slice][Rect.of(question).area]
        return np.where(question.lit(), noisy_mean(truth, question.scans, Noise(), rng), np.nan)

    return scan


def rms(values):
    return np.sqrt(np.mean(values**2))


@pytest.fixture(scope="module")
def cleaned(url):
    """Two sparse slices, of which the second has a clean view, and what was there before."""
    with Client(url, KEY) as client:
        instrument = external(*SHAPE, masks=True)
        session = client.create_session(policy="sparse", slices=2, instrument=instrument)
        assert session.answer_all(scanner()).state == "finished"
        before = session.image(1), session.scans(1), session.info().usage
        assert session.reconstruct([1]).slices == [1]
        yield session, before


def test_it_fills_the_gaps_and_changes_nothing_that_was_measured(cleaned):
    session, (image, scans, usage) = cleaned
    assert np.mean(scans == 0) >= 0.75
    assert not image[scans == 0].any()
    np.testing.assert_array_equal(session.image(1), image)
    np.testing.assert_array_equal(session.scans(1), scans)
    assert session.info().usage == usage
    error, sd = session.clean(1) - TRUTH[1], session.clean_sd(1)
    assert rms(error) < TRUTH[1].std() / 2
    assert 0.5 < rms(error) / rms(sd) < 2
    assert sd[scans == 0].mean() > sd[scans > 0].mean()
    window = {"top": 7, "bottom": 50, "a": 3, "b": 101}
    np.testing.assert_array_equal(session.clean(1, **window), session.clean(1)[7:50, 3:101])


def test_it_is_marked_as_a_reconstruction_wherever_it_shows(cleaned, http):
    path = f"/v1/sessions/{cleaned[0].id}"
    assert http.get(f"{path}/clean").json()["kind"] == "reconstruction"
    for layer in ("image", "clean", "clean_sd"):
        array, png = (
            http.get(f"{path}/slices/1/{layer}"),
            http.get(f"{path}/pictures/1/{layer}.png"),
        )
        picture = Image.open(io.BytesIO(png.content))
        assert picture.size == SHAPE[::-1]
        marks = [each.headers.get("Dwellwise-Reconstruction") for each in (array, png)]
        assert [*map(bool, marks), "reconstruction" in str(picture.info)] == [layer != "image"] * 3
    report = http.get(f"{path}/report").text
    assert "A reconstruction, not a measurement" in report
    assert "25.0% of the pixels" in report


def test_a_picture_shows_unscanned_pixels_as_gaps_but_not_when_it_is_shrunk(cleaned, http):
    session, (_, scans, _) = cleaned

    def opaque(**view):
        reply = http.get(f"/v1/sessions/{session.id}/pictures/1/image.png", params=view)
        return np.array(Image.open(io.BytesIO(reply.content)).convert("RGBA"))[..., 3] > 0

    np.testing.assert_array_equal(opaque(), scans > 0)
    assert opaque(step=4).all()
    assert http.get(f"/v1/sessions/{session.id}/pictures/1/levels").json()["low"] is not None


def test_exports_carry_it_as_named_layers(cleaned, cli, tmp_path):
    session, (image, _, _) = cleaned
    assert "1 of them have a clean view" in cli("export", session.id, "a.ome.zarr").stderr
    root = zarr.open_group(tmp_path / "a.ome.zarr", mode="r")
    assert set(root.group_keys()) == {"scans", "clean", "clean_sd"}
    assert "not measured" in root["clean"].attrs["ome"]["multiscales"][0]["name"]
    np.testing.assert_array_equal(root["0"][1], image)
    np.testing.assert_array_equal(root["clean/0"][1], session.clean(1))
    assert np.isnan(root["clean/0"][0]).all()
    cli("export", session.id, "a.ome.tif")
    with tifffile.TiffFile(tmp_path / "a.ome.tif") as tiff:
        assert tiff.series[3].name == "clean_sd (reconstruction, not measured)"
        np.testing.assert_array_equal(tiff.series[3].asarray()[1], session.clean_sd(1))


def test_an_export_on_the_server_carries_it_too(cleaned, http):
    session, _ = cleaned
    export = http.post(f"/v1/sessions/{session.id}/exports", json={"format": "ome.tif"}).json()
    wait_for(session.connection, JobInfo(**http.get(f"/v1/jobs/{export['id']}").json()), print)
    file = http.get(http.get(f"/v1/exports/{export['id']}").json()["url"]).content
    with tifffile.TiffFile(io.BytesIO(file)) as tiff:
        np.testing.assert_array_equal(tiff.series[2].asarray()[1], session.clean(1))


def test_what_it_lacks_is_refused_by_name(cleaned, http):
    session, _ = cleaned
    with pytest.raises(DwellwiseError, match="slice 0 has no clean view"):
        session.clean(0)
    with pytest.raises(DwellwiseError, match="leave `until` out"):
        session.clean(1, until=1)
    assert http.get(f"/v1/sessions/{session.id}/pictures/0/clean.png").status_code == 404
    for body in ({"slices": []}, {"slices": [-1]}, {"slice": 0}):
        assert http.post(f"/v1/sessions/{session.id}/clean", json=body).status_code == 422
    assert http.post("/v1/sessions/nothing/clean").status_code == 404


def test_only_slices_that_can_no_longer_change_are_taken(client, cli, http):
    session = client.create_session(policy="uniform", slices=3, full_scans=8, instrument=external())
    with pytest.raises(DwellwiseError, match="has finished no slice"):
        session.reconstruct()
    (first,) = session.questions().questions
    session.answer(first, scanner()(first))
    assert session.questions().questions[0].slice == 1
    with pytest.raises(DwellwiseError, match="finished slices 0 to 0, not 1"):
        session.reconstruct([0, 1])
    job = http.post(f"/v1/sessions/{session.id}/clean").json()
    done = json.loads(cli("clean", session.id, "--json").stdout)
    assert (done["slices"], job["kind"]) == ([0], "clean")
    assert rms(session.clean(0) - TRUTH[0]) < rms(session.image(0) - TRUTH[0]) / 2
    picture = f"/v1/sessions/{session.id}/pictures/0/clean.png"
    assert http.get(picture).status_code == 200
    assert cli("clean", session.id, "--discard").returncode == 0
    assert http.get(picture).status_code == 404
    assert session.scans(0).min() == 8
    session.cancel()


def test_an_interrupted_job_shows_nothing_then_goes_on_and_its_sectors_join(tmp_path, monkeypatch):
    monkeypatch.setattr(geometry, "SECTOR_SIDE", 64)
    settings = Settings(data_dir=tmp_path, host="127.0.0.1", port=0, api_key=KEY)
    with serving_in_background(settings) as url, Client(url, KEY) as client:
        session = client.create_session(policy="uniform", full_scans=8, instrument=external())
        session.answer_all(scanner())
        store = Store(Location(tmp_path))
        job = JobRow(session_id=session.id, request={"slices": [0]})

        def interrupt(share):
            if share > 0.5:
                raise InterruptedError

        with pytest.raises(InterruptedError):
            reconstruct_slices(store, job, interrupt)
        assert session.clean_info().slices == []
        with pytest.raises(DwellwiseError, match="no clean view"):
            session.clean(0, bottom=8, b=8)
        reconstruct_slices(store, job, (shares := []).append)
        store.db.close()
        assert shares == [0.75, 1]
        image, scans = session.image(0), session.scans(0)
        whole, sd = reconstruct(image, scans, fit_scales(image, scans), Rect.whole(SHAPE))
        assert np.abs(session.clean(0) - whole).max() < 0.25 * rms(sd)
        session.delete()
    assert not list(tmp_path.glob("blobs/sessions/**/*.zst"))

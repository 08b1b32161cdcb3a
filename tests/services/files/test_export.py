import json
from xml.etree import ElementTree

import numpy as np
import pytest
import tifffile
import yaozarrs
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st

from dwellwise import Client
from dwellwise.wire.interval import IntervalOptions
from dwellwise.wire.sparse import SparseOptions
from harness.servers import KEY, external
from services.core.errors import ConflictError, InvalidError
from services.files import open_stack
from services.files.export import export, source
from services.files.export.remote import RemoteSource
from tests.support.files import noise

FORMATS = ["out.ome.zarr", "out.ome.tif"]


class Arrays:
    def __init__(self, image, fails_at=None):
        self.layers = {"image": image, "scans": image.astype(np.int32)}
        self.run = source.Run("run", image.shape, (None, None, None), tuple(self.layers), {})
        self.fails_at, self.windows = fails_at, []

    def read(self, layer, slice, window):
        if (layer, slice) == self.fails_at:
            raise OSError("the source went away")
        self.windows.append(window)
        return self.layers[layer][slice][window.area]


def read_back(out):
    """The layers and the record, without the project's own readers."""
    if out.is_dir():
        root = zarr.open_group(out, mode="r")
        groups = {"image": root} | dict(root.groups())
        return {name: group["0"][:] for name, group in groups.items()}, root.attrs["dwellwise"]
    with tifffile.TiffFile(out) as file:
        layers = {each.name: each.asarray().reshape(-1, *each.shape[-2:]) for each in file.series}
        entries = ElementTree.fromstring(file.ome_metadata).iterfind(".//{*}M")
        return layers, {entry.get("K"): json.loads(entry.text) for entry in entries}


def voxel(out):
    """A (size, unit) for each of z, y and x."""
    if out.is_dir():
        multiscale = zarr.open_group(out, mode="r").attrs["ome"]["multiscales"][0]
        scale = multiscale["datasets"][0]["coordinateTransformations"][0]["scale"]
        units = [axis.get("unit") for axis in multiscale["axes"]]
        return [
            (size, unit[0] + "m") if unit else None for size, unit in zip(scale, units, strict=True)
        ]
    with tifffile.TiffFile(out) as file:
        pixels = ElementTree.fromstring(file.ome_metadata).find(".//{*}Pixels").attrib
    keys = [f"PhysicalSize{axis}" for axis in "ZYX"]
    return [(float(pixels[key]), pixels[key + "Unit"]) if key in pixels else None for key in keys]


@pytest.fixture(scope="module")
def finished(url):
    with Client(url, KEY) as client:
        instrument = {"driver": "simulated", "height": 192, "width": 256, "pixel_size_nm": 5}
        session = client.create_session(
            name='<µ & "co">', instrument=instrument, slices=2, slice_thickness_nm=20
        )
        assert session.wait().state == "finished"
        yield session


@pytest.mark.parametrize("name", FORMATS)
def test_an_export_holds_the_whole_run(finished, tmp_path, name):
    export(RemoteSource(finished), tmp_path / name)

    layers, record = read_back(tmp_path / name)
    assert set(layers) == {"image", "scans", "posterior"}
    for layer, values in layers.items():
        expected = np.stack([getattr(finished, layer)(index) for index in range(2)])
        np.testing.assert_array_equal(values, expected, strict=True)
    unused = IntervalOptions.model_fields | SparseOptions.model_fields
    applied = {name: each for name, each in finished.info().settings.items() if name not in unused}
    assert (record["settings"], record["name"]) == (applied, '<µ & "co">')
    assert voxel(tmp_path / name) == [(20, "nm"), (5, "nm"), (5, "nm")]
    reopened = open_stack(tmp_path / name)
    np.testing.assert_array_equal(list(reopened), layers["image"])
    assert reopened.pixel_size_nm == 5


def test_yaozarrs_accepts_every_layer(finished, tmp_path):
    export(RemoteSource(finished), tmp_path / "a.ome.zarr")
    export(Arrays(noise(1, 9, 9, dtype="f4")), tmp_path / "unsized.ome.zarr")

    for path in ("a.ome.zarr", "a.ome.zarr/scans", "a.ome.zarr/posterior", "unsized.ome.zarr"):
        yaozarrs.validate_zarr_store(tmp_path / path)


@pytest.mark.parametrize("name", FORMATS)
def test_a_running_session_gives_its_finished_slices_and_no_guessed_size(client, tmp_path, name):
    session = client.create_session(policy="uniform", instrument=external(), slices=3)
    with pytest.raises(ConflictError, match="no slice to export"):
        RemoteSource(session)
    while (question := session.questions().questions[0]).slice == 0:
        session.answer(question, np.full(question.shape, 7))

    export(RemoteSource(session), tmp_path / name)

    layers, record = read_back(tmp_path / name)
    np.testing.assert_array_equal(layers["image"], np.full((1, 96, 128), 7))
    assert record["state"] == "running"
    assert voxel(tmp_path / name) == [None] * 3
    assert open_stack(tmp_path / name).pixel_size_nm is None
    session.cancel()
    assert RemoteSource(session).run.shape[0] == 1


def test_a_cancelled_session_gives_its_partial_slice(client, cli, tmp_path):
    session = client.create_session(policy="uniform", instrument=external(8, 4200), slices=2)
    question = session.questions().questions[0]
    session.answer(question, np.full(question.shape, 7))
    session.cancel()

    result = cli("export", session.id, "out.ome.tif")

    layers, record = read_back(tmp_path / "out.ome.tif")
    assert 0 < question.b - question.a < 4200
    np.testing.assert_array_equal(layers["scans"][0], session.scans(0))
    assert (layers["image"] == 7).sum() == np.prod(question.shape)
    assert record["last_slice_is_partial"]
    assert "partial" in result.stderr
    assert "no pixel size" in result.stderr


@pytest.mark.parametrize("name", FORMATS)
@settings(max_examples=5, deadline=None, derandomize=True, database=None)
@given(shape=st.tuples(st.integers(1, 2), st.sampled_from([1, 513, 1100]), st.integers(1, 300)))
def test_any_frame_is_written_in_bounded_bands(tmp_path_factory, name, shape):
    arrays, out = Arrays(noise(*shape, dtype="f4")), tmp_path_factory.mktemp("export") / name

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(source, "BAND_PIXELS", 1)
        export(arrays, out)

    np.testing.assert_equal(read_back(out)[0], arrays.layers)
    assert max(window.shape[0] for window in arrays.windows) <= source.BAND_STEP


def test_coarse_levels_are_means_and_least_counts(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "BAND_PIXELS", 1)
    arrays = Arrays(noise(1, 1024, 64, dtype="f4"))

    export(arrays, tmp_path / "a.zarr")

    root, blocks = (
        zarr.open_group(tmp_path / "a.zarr"),
        arrays.layers["image"].reshape(256, 4, 16, 4),
    )
    np.testing.assert_allclose(root["2"][0], blocks.mean((1, 3)), rtol=1e-6)
    np.testing.assert_array_equal(root["scans/2"][0], blocks.min((1, 3)).astype(int))


@pytest.mark.parametrize("name", FORMATS)
def test_an_earlier_export_is_replaced_only_on_request_and_by_a_whole_one(tmp_path, name):
    first, second = noise(2, 9, 9, dtype="f4"), noise(2, 9, 9, dtype="f4", seed=1)
    out = tmp_path / name
    with pytest.raises(OSError, match="went away"):
        export(Arrays(first, fails_at=("scans", 1)), out)
    assert list(tmp_path.iterdir()) == []

    export(Arrays(first), out)
    with pytest.raises(ConflictError, match="--overwrite"):
        export(Arrays(second), out)
    with pytest.raises(OSError, match="went away"):
        export(Arrays(second, fails_at=("scans", 1)), out, overwrite=True)
    np.testing.assert_array_equal(read_back(out)[0]["image"], first)

    export(Arrays(second), out, overwrite=True)
    np.testing.assert_array_equal(read_back(out)[0]["image"], second)
    assert list(tmp_path.iterdir()) == [out]


def test_only_an_export_s_name_and_place_are_taken(tmp_path):
    arrays = Arrays(noise(1, 9, 9, dtype="f4"))
    (tmp_path / "notes.zarr").mkdir()

    with pytest.raises(InvalidError, match="names no format"):
        export(arrays, tmp_path / "out.png")
    with pytest.raises(ConflictError, match="never replaced"):
        export(arrays, tmp_path / "notes.zarr", overwrite=True)

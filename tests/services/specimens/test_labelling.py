"""Reference slices, uploads, paint and predictions."""

import gc
import io
import weakref

import httpx
import numpy as np
import pytest
import tifffile
from PIL import Image

from harness.servers import external
from services.core.geometry import Rect
from services.platform.storage.store import Store
from services.simulators.tissue import SyntheticTissue
from services.training import predictions
from tests.support.workflow import add_twin, ask_to_train, refused, training_set

SHAPE = (80, 96)


def noise(*shape):
    return np.random.default_rng(shape).integers(0, 60_000, shape, np.uint16)


def files_in(folder):
    return sorted(each for each in folder.rglob("*") if each.is_file())


@pytest.fixture
def specimen(own, tmp_path):
    """Of `z1.tif`, and the two slices of `z2.tif`."""
    tifffile.imwrite(tmp_path / "z1.tif", noise(*SHAPE))
    tifffile.imwrite(tmp_path / "z2.tif", noise(2, *SHAPE), photometric="minisblack")
    made = own.specimen(own.upload_file(tmp_path / "z1.tif").specimen.id)
    assert made.add_file(tmp_path / "z2.tif").slices == [1, 2]
    return made


def test_reference_slices_become_a_specimen_that_outlives_their_session(client):
    instrument = external(*SHAPE, pixel_size_nm=5)
    session = client.create_session(name="ref", policy="uniform", instrument=instrument, slices=3)
    with refused(409, "finished no slice"):
        session.make_specimen()
    session.answer_all(lambda question: noise(*SHAPE) + question.slice)
    with refused(422, "0 to 2, not 3"):
        session.make_specimen(slices=[0, 3])

    specimen = session.make_specimen(slices=[2, 0])
    session.delete()

    info = specimen.info()
    assert (info.name, info.slices, info.images, info.pixel_size_nm) == ("ref", 2, 2, 5)
    np.testing.assert_array_equal(specimen.image(0), noise(*SHAPE) + 2)
    assert [each.source for each in specimen.slices()] == ["slice_02", "slice_00"]


def test_a_slice_of_low_dose_is_no_reference(own, tmp_path):
    session = own.create_session(slices=1)
    session.wait()

    with refused(422, "uniform policy"):
        session.make_specimen()

    assert own.specimens() == []


def test_files_make_a_stack_and_give_their_pixel_size(own, specimen, tmp_path):
    np.testing.assert_array_equal(specimen.image(2), noise(2, *SHAPE)[1], strict=True)
    first = specimen.slices()[0]
    assert (first.source, first.high) == ("z1.tif", noise(*SHAPE).max())

    sized = tmp_path / "<b>=1+1 µ.tif"
    tifffile.imwrite(
        sized, noise(*SHAPE), imagej=True, resolution=(200, 200), metadata={"unit": "um"}
    )
    info = own.upload_file(sized, data_bar=10).specimen
    assert (info.name, info.pixel_size_nm, info.height) == ("<b>=1+1 µ", 5, 70)


def npy_bytes(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "body", "words"),
    [
        ("a.tif", b"not a picture", "^a.tif cannot be read"),
        ("a.png", b"", "^a.png"),
        ("a.docx", b"x", "format is unknown"),
        ("../a.npy", npy_bytes(noise(*SHAPE)), "no plain file name"),
        ("a.npy", npy_bytes(noise(9, 9)), "9 × 9, but the specimen's slices are 96 × 80"),
        ("a.npy", npy_bytes(np.stack([noise(*SHAPE), np.full(SHAPE, np.nan)])), "NaN"),
    ],
    ids=["damaged", "empty", "format", "folder", "size", "second slice"],
)
def test_a_refused_file_changes_nothing_and_shows_no_path(specimen, tmp_path, name, body, words):
    before = files_in(tmp_path / "data" / "blobs")

    with refused(422, words) as raised:
        specimen.connection.request(
            "POST", f"{specimen.path}/files", params={"filename": name}, content=body
        )

    assert str(tmp_path) not in str(raised.value)
    assert specimen.info().slices == 3
    assert files_in(tmp_path / "data" / "blobs") == before
    assert files_in(tmp_path / "data" / "scratch") == []


def test_an_upload_is_bounded_as_sent_and_as_decoded(own, tmp_path, monkeypatch):
    monkeypatch.setattr(Store, "room", lambda _: 10_000)
    tifffile.imwrite(tmp_path / "long.tif", noise(*SHAPE))
    Image.new("L", (1000, 1000)).save(tmp_path / "dense.png")

    with refused(413, "10000 bytes"):
        own.upload_file(tmp_path / "long.tif")
    with refused(413, "1 MB of pixels"):
        own.upload_file(tmp_path / "dense.png")


def test_a_mask_file_finds_its_slices_and_becomes_paint(specimen, tmp_path):
    strokes = noise(*SHAPE) % 3
    Image.fromarray((strokes == 1).astype(np.uint8) * 255).save(tmp_path / "z1_mask.png")
    np.save(tmp_path / "z2_labels.npy", np.stack([strokes, strokes * 0]))
    np.save(tmp_path / "other.npy", strokes)

    assert specimen.upload_masks(tmp_path / "z1_mask.png").slices == [0]
    assert specimen.upload_masks(tmp_path / "z2_labels.npy", background=[2]).slices == [1, 2]
    with refused(422, "say which slice"):
        specimen.upload_masks(tmp_path / "other.npy")
    with refused(422, "slices 2 to 3"):
        specimen.upload_masks(tmp_path / "z2_labels.npy", slice=2)
    np.save(tmp_path / "other.npy", np.stack([strokes * 0, strokes / 2]))
    with refused(422, "fractions"):
        specimen.upload_masks(tmp_path / "other.npy", slice=0)

    np.testing.assert_array_equal(specimen.paint(0), np.where(strokes == 1, 1, 2))
    np.testing.assert_array_equal(specimen.paint(1), strokes)
    assert specimen.info().masks == 2


def test_paint_is_replaced_a_window_at_a_time(specimen):
    expected = np.zeros(SHAPE, np.uint8)
    expected[:20], expected[10:30, 40:50] = 2, 1

    specimen.set_paint(1, np.full((20, 96), 2))
    specimen.set_paint(1, np.ones((20, 10)), top=10, a=40)
    with refused(422, "outside the frame"):
        specimen.set_paint(1, np.ones((20, 10)), top=70)
    with refused(None, "2D array"):
        specimen.set_paint(1, np.full(SHAPE, 257))
    for body, words in ((b"\1", "has 1 bytes"), (b"\3" * expected.size, "not 3")):
        with refused(422, words):
            specimen.connection.request("PUT", f"{specimen.path}/paint/1", content=body)

    fetched = specimen.connection.request("GET", f"{specimen.path}/paint/1").content
    assert fetched == expected.tobytes()
    np.testing.assert_array_equal(specimen.paint(1, top=5, b=45, step=7), expected[5::7, :45:7])
    assert [each.target_pixels for each in specimen.slices()] == [0, 200, 0]


def test_training_uses_the_paint_as_it_was_when_asked_for(own, store, specimen):
    with refused(422, "no masks"):
        ask_to_train(own, specimen.id)
    specimen.set_paint(1, np.ones((8, 8)))
    with refused(422, "no background"):
        ask_to_train(own, specimen.id)
    specimen.set_paint(1, paint := noise(*SHAPE) % 3)

    job = ask_to_train(own, specimen.id, background_labels=[2])
    specimen.set_paint(1, np.zeros(SHAPE))
    specimen.set_paint(0, np.ones(SHAPE))
    specimen.connection.put_array(f"{specimen.path}/slices/2/mask", paint)

    data = training_set(store, job)
    np.testing.assert_array_equal(data.images, [specimen.image(1)])
    np.testing.assert_array_equal(data.labels, [np.array([-1, 1, 0])[paint]])


def test_paint_corrects_a_mask(own, store):
    mask = np.zeros(SHAPE, np.uint8)
    mask[:40] = 2
    specimen = own.specimen(own.upload_specimen("x", [noise(*SHAPE)], [mask]).id)
    specimen.set_paint(0, np.full((10, 96), 2))

    (labels,) = training_set(store, ask_to_train(own, specimen.id)).labels

    assert labels[:, 0].tolist() == [0] * 10 + [1] * 30 + [0] * 40


def test_a_prediction_finds_the_targets_and_scores_only_the_tiles_it_needs(
    own, tmp_path, monkeypatch
):
    tissue, frame = SyntheticTissue(3), Rect(0, 200, 0, 2100)
    images = [tissue.window(0, frame), np.zeros(frame.shape)]
    specimen, read, measure = (
        own.specimen(own.upload_specimen("x", images).id),
        [],
        predictions.measure_levels,
    )
    add_twin(tmp_path / "data")
    monkeypatch.setattr(
        predictions, "measure_levels", lambda *given: read.append(1) or measure(*given)
    )

    corner = specimen.prediction(0, "twin", top=3, bottom=99, a=5, b=301)
    assert len(read) == 1
    whole = specimen.prediction(0, "twin")
    assert len(read) == 2

    found, truth = whole > 0.5, tissue.targets(0, frame)
    assert (found & truth).sum() / (found | truth).sum() > 0.7
    np.testing.assert_array_equal(corner, whole[3:99, 5:301])
    path = f"{specimen.path}/prediction/0?scorer=twin&a=1&step=9"
    coarse = np.rint(255 * whole[::9, 1::9]).astype(np.uint8)
    assert own.connection.request("GET", path).content == coarse.tobytes()
    assert specimen.prediction(1, "twin", b=10).max() < 1e-4
    with refused(404, "no scorer 'none'"):
        specimen.prediction(0, "none")


def test_an_array_leaves_no_reply_for_the_collector(specimen, monkeypatch):
    replies, read = [], httpx.Response.read
    monkeypatch.setattr(httpx.Response, "read", lambda r: replies.append(weakref.ref(r)) or read(r))
    gc.disable()
    try:
        specimen.image(0)
        assert [each() for each in replies] == [None]
    finally:
        gc.enable()

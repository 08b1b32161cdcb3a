"""The 3D segmentation and its table of objects."""

import csv

import numpy as np
import pytest
import tifffile

from dwellwise import DwellwiseError
from harness.servers import external
from services.core.errors import InvalidError
from services.core.geometry import Rect
from services.files.tables import write_csv
from services.results.segmentation.field import regularise
from services.results.segmentation.volume import segment
from services.simulators.tissue import SyntheticTissue
from tests.support.workflow import add_twin, serving


def read_csv(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_a_user_gets_labels_and_a_table_of_objects(client, cli, tmp_path):
    instrument = {"driver": "simulated", "height": 301, "width": 403, "pixel_size_nm": 5}
    session = client.create_session(
        name="=1+1", policy="uniform", slices=3, instrument=instrument, slice_thickness_nm=8
    )
    session.wait()

    done = cli("segment", session.id, "found", "--first", 1)

    assert done.returncode == 0, done.stderr
    labels, rows = (
        tifffile.imread(tmp_path / "found/labels.tif"),
        read_csv(tmp_path / "found/objects.csv"),
    )
    true = np.array([SyntheticTissue(0).targets(n, Rect(0, 301, 0, 403)) for n in (1, 2)])
    assert (true & (labels > 0)).sum() / (true | (labels > 0)).sum() > 0.8
    assert [int(row["object"]) for row in rows] == list(range(1, labels.max() + 1))
    for row in rows:
        voxels = np.argwhere(labels == int(row["object"]))
        centroid = [float(row[axis]) for axis in ("slice", "row", "column")]
        assert centroid == pytest.approx(voxels.mean(0) + np.array([1, 0, 0]), abs=1e-3)
        assert int(row["volume_px"]) == len(voxels)
        assert float(row["volume_um3"]) == pytest.approx(len(voxels) * 200e-9, rel=1e-5)
        assert (row["session"], row["mean_scans"], row["covered"]) == ("'=1+1", "600.0", "1.0")
    assert "--overwrite" in cli("segment", session.id, "found").stderr
    coarse = segment(session, cell=6).plane(1) > 0
    assert (true[0] & coarse).sum() / (true[0] | coarse).sum() > 0.7


def test_a_changed_scorer_reads_every_slice(tmp_path):
    tissue = SyntheticTissue(0)
    with serving(tmp_path) as client:
        add_twin(tmp_path, kind="svm")
        session = client.create_session(
            policy="interval", scorer="builtin:synthetic", slices=3, instrument=external()
        )
        path = f"{session.path}/slices/0/evidence"
        question = session.questions().questions[0]
        session.answer(question, tissue.window(0, Rect.of(question)))
        before = client.connection.get_array(path)
        session.change(scorer="twin")
        after, named = (client.connection.get_array(path, scorer=name) for name in (None, "twin"))
    np.testing.assert_array_equal(after, named)
    assert not np.array_equal(after, before)


def test_what_cannot_be_segmented_is_refused_with_the_cause(client):
    session = client.create_session(policy="uniform", instrument=external())
    with pytest.raises(InvalidError, match="0 finished slices"):
        segment(session)
    session.answer_all(lambda question: np.zeros(question.shape))
    with pytest.raises(DwellwiseError, match="name one"):
        segment(session)
    with pytest.raises(DwellwiseError, match="no scorer 'nobody'"):
        segment(session, "nobody")
    with pytest.raises(InvalidError, match="multiple of 2"):
        segment(session, cell=3)


def test_regularisation_mends_a_bad_slice_unless_slices_are_far_apart():
    ball = np.linalg.norm(np.indices((21, 21, 21)) - 10, axis=0) < 8
    log_odds = np.where(ball, 2, -2) + np.random.default_rng(0).normal(0, 2, ball.shape)
    log_odds[10] = -1

    found = regularise(log_odds, 1)

    assert (found != ball).sum() < ((log_odds > 0) != ball).sum() / 5
    assert found[10, 7:14, 7:14].all()
    assert not regularise(log_odds, 20)[10].any()


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    risky = ["=A1", "+1", "-1", "@x", "\t=1", "007", "1e5", "3-4", "Sept2", "TRUE"]
    plain = ["cortex, left", "λ=0", "marker", -1.5]
    write_csv(tmp_path / "t.csv", ["value"], [{"value": each} for each in risky + plain])

    written = [row["value"] for row in read_csv(tmp_path / "t.csv")]
    assert written == [f"'{each}" for each in risky] + list(map(str, plain))

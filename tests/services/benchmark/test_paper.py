"""`dwellwise benchmark` and `dwellwise gains`."""

import csv

import numpy as np
import pytest
from PIL import Image

from dwellwise.localisation import Localisation
from dwellwise.wire.instruments import Capabilities
from services.benchmark.play import play
from services.benchmark.table import METHODS
from services.core.errors import InvalidError
from services.core.geometry import Rect
from services.simulators.tissue import SyntheticTissue
from tests.support.svm import trained_svm


def save_stack(folder, name, slices, frame):
    tissue = SyntheticTissue(3)
    np.save(folder / f"{name}.npy", [tissue.window(n, frame) * np.uint16(200) for n in slices])
    np.save(folder / f"{name}-masks.npy", [tissue.targets(n, frame) for n in slices])
    return f"{name}.npy", f"{name}-masks.npy"


def test_the_benchmark_sets_its_rows_beside_the_papers(client, cli, tmp_path):
    stack = save_stack(tmp_path, "stack", range(2), Rect(0, 120, 0, 420))
    svm = trained_svm(client).name
    rows = ["--only=uniform", "--only=faithful, N=20", "--only=interval"]

    done = cli("benchmark", *stack, "--svm", svm, "--slow-slices=1", *rows)

    assert done.returncode == 0, done.stderr
    assert "interval, neural needs --neural" in done.stderr
    assert "600 (600)" in done.stdout
    with (tmp_path / "benchmark/table.csv").open(encoding="utf-8-sig") as file:
        table = {row["method"]: row for row in csv.DictReader(file)}
    low, full = table["uniform, 300"], table["uniform, 600"]
    assert float(low["beam_speedup"]) == pytest.approx(1, abs=0.06)
    assert float(full["psnr_db"]) - float(low["psnr_db"]) == pytest.approx(3.01, abs=0.3)
    assert (low["quality"], full["quality"]) == ("False", "True")
    assert 0.3 < float(full["jaccard"]) < float(full["accuracy"]) <= 1
    printed = table["faithful, N=20"]
    assert (printed["slices"], printed["questions_per_slice"]) == ("1", "80.0")
    assert (printed["paper_mean_scans"], printed["paper_target_error"]) == ("198", "0.047")
    for name in ("gains", "error-against-dose", "interval-svm"):
        with Image.open(tmp_path / f"benchmark/{name}.png") as picture:
            assert np.asarray(picture).std() > 10
    assert not [each for each in client.sessions() if (each.name or "").startswith("benchmark:")]
    wrong = cli("benchmark", *stack, "--neural", svm, "--overwrite")
    assert "a scorer of kind svm" in wrong.stderr


def test_table_1_has_nine_rows_whose_best_saves_two_fifths():
    published = [method.published for method in METHODS if method.published]
    assert len(published) == 9
    assert max(each.beam_speedup for each in published) == pytest.approx(1.66, abs=0.005)


def test_playing_needs_a_target(client):
    blank = [np.zeros((8, 8), np.uint8)]
    with pytest.raises(InvalidError, match="no targets"):
        play(client, blank, blank, Capabilities(height=8, width=8), {"policy": "uniform"})


def test_a_localisations_gains_are_drawn(client, cli, tmp_path):
    channel = {"kind": "binary", "false_positive": 0, "false_negative": 0.5}
    localisation = Localisation.create(client, types=[{"cost": 1, "channel": channel}])

    done = cli("gains", localisation.id, "gains.svg")

    assert "u* 0.4000, capacity 0.3219" in done.stdout
    assert "G* = 0.322" in (tmp_path / "gains.svg").read_text()


def test_as_a_job_the_benchmark_gives_the_same_table(client, cli, http, tmp_path):
    stack = save_stack(tmp_path, "stack", range(1), Rect(0, 120, 0, 420))
    options = ["--svm", trained_svm(client).name, "--only=uniform, 200", "--only=interval, svm"]
    specimens, tables = client.specimens(), []

    for out, where in (("here", []), ("there", ["--job"])):
        done = cli("benchmark", *stack, *options, f"--out={out}", *where)
        assert done.returncode == 0, done.stderr
        assert "interval, svm" in done.stdout
        with (tmp_path / out / "table.csv").open(encoding="utf-8-sig") as file:
            tables.append([(row["target_error"], row["jaccard"]) for row in csv.DictReader(file)])

    assert tables[0] == tables[1]
    here, there = ({path.name for path in (tmp_path / out).iterdir()} for out in ("here", "there"))
    assert here == there
    assert client.specimens() == specimens
    unlabelled = client.upload_specimen("unlabelled", np.zeros((1, 64, 64)))
    refused = http.post("/v1/benchmarks", json={"specimen": unlabelled.id, "svm": options[1]})
    assert refused.status_code == 422
    assert "a mask for every slice" in refused.text

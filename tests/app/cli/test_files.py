"""The commands run in this process, which saves a start-up each."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

from app.cli import cli as commands
from dwellwise import Client, DwellwiseError
from harness.servers import KEY
from services.core.errors import InvalidError
from tests.support.files import fei, noise, png

SPOT = np.pad(np.ones((32, 32), np.uint8), 16)


@pytest.fixture
def run(url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number in range(3):
        fei(tmp_path / "images" / f"{number}.tif", noise(70, 64, seed=number), (64, 64), bar=6)
    png(tmp_path / "masks" / "1_m.png", np.dstack([SPOT * 255, 0 * SPOT, 0 * SPOT]))
    server = {"DWELLWISE_URL": url, "DWELLWISE_API_KEY": KEY}
    return lambda line: CliRunner().invoke(commands, line, env=server, catch_exceptions=False)


def write_noise(folder, pixel_type):
    calibration = {"noise": {"slope": 0.1, "intercept": 7}, "pixel_type": pixel_type}
    (folder / "noise.json").write_text(json.dumps(calibration))


def test_inspect(run):
    sizes = {"slices": 3, "height": 64, "width": 64, "pixel_size_nm": 5}

    assert json.loads(run("inspect images --json").stdout) == sizes
    assert "25.0% not 0; values 0, #ff0000" in run("inspect images --masks masks").stdout


def test_a_refusal_is_one_line_and_a_failure(cli):
    result = cli("inspect", "absent.tif", "--json")

    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr == "error: absent.tif does not exist\n"


def test_upload(run, client):
    path = f"/specimens/{run('upload images --pixel-size-nm 7').stdout.strip()}"

    assert client.connection.get(path)["pixel_size_nm"] == 7
    stored = client.connection.get_array(f"{path}/slices/2/image")
    np.testing.assert_array_equal(stored, noise(70, 64, seed=2)[:64])


def test_train_sends_the_labelled_slices_and_its_options(run, client, tmp_path, monkeypatch):
    asked = {}

    def note_request(self, name, specimen, on_progress, **settings):
        asked.update(settings, specimen=specimen)
        raise KeyboardInterrupt  # training itself is the scorers' to test

    monkeypatch.setattr(Client, "train", note_request)
    write_noise(tmp_path, "uint8")

    run("train images masks --name red --target '#ff0000' --background 0 --noise noise.json")

    path = f"/specimens/{asked['specimen']}"
    specimen, mask = (
        client.connection.get(path),
        client.connection.get_array(f"{path}/slices/0/mask"),
    )
    assert (specimen["slices"], specimen["pixel_size_nm"]) == (1, 5)
    np.testing.assert_array_equal(np.isin(mask, asked["target_labels"]), SPOT)
    assert (asked["background_labels"], asked["noise"].intercept) == ([0], 7)


def test_a_refused_training_leaves_no_specimen(run, client):
    with pytest.raises(DwellwiseError, match="empty of targets"):
        run("train images masks --name refused --target 9")

    assert "refused" not in [specimen.name for specimen in client.specimens()]


def test_noise_in_other_units_or_of_another_kind_is_refused(run, tmp_path):
    write_noise(tmp_path, "uint16")

    with pytest.raises(InvalidError, match="measured on uint16 pixels"):
        run("train images masks --name a --noise noise.json")
    with pytest.raises(InvalidError, match="is not from `dwellwise calibrate`"):
        run("train images masks --name a --noise images/0.tif")

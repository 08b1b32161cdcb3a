"""The tutorials' code blocks, run as written."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile

from harness.servers import KEY, ROOT, environment

DOCS = ROOT / "docs"


def blocks(page, language):
    found = re.findall(r"^```(\w*)\n(.*?)^```$", (DOCS / page).read_text(), re.M | re.S)
    assert {each for each, _ in found} == {language}
    return "\n".join(code for _, code in found)


def run_in_bash(page, url, folder):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    variables = {"DWELLWISE_URL": url, "DWELLWISE_API_KEY": KEY, "no_proxy": "127.0.0.1"}
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", blocks(page, "sh")],
        cwd=folder,
        env=environment(folder, PATH=path, **variables),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.timeout(600)
def test_the_python_tutorial(url, monkeypatch):
    monkeypatch.setenv("DWELLWISE_URL", url)
    monkeypatch.setenv("DWELLWISE_API_KEY", KEY)
    names = {}

    exec(blocks("tutorial-python.md", "python"), names)

    with names["client"]:
        assert names["session"].info().changes[0].scorer_id == names["scorer"].id
        assert next(names["session"].audit()).mark
        assert not np.array_equal(names["survey"], names["image"])


@pytest.mark.timeout(600)
def test_the_shell_tutorial(url, client, tmp_path):
    printed = run_in_bash("tutorial-cli.md", url, tmp_path)

    run = client.session(json.loads((tmp_path / "run.json").read_text())["id"])
    assert all(tile.suspect or tile.mark for tile in run.audit())
    for words in ("speed-up", "6 of 6", "paused on request", "always 1", "cancelled on request"):
        assert words in printed
    mask = tifffile.imread(tmp_path / "slice_01_mask.tif") > 0
    prediction = tifffile.imread(tmp_path / "prediction.tif")[1]
    assert prediction[mask].mean() > 5 * prediction[~mask].mean()


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_curl_tutorial(url, client, tmp_path):
    printed = run_in_bash("tutorial-curl.md", url, tmp_path)

    assert '"target_pixels":4,' in printed
    assert "slices: Input should be greater than or equal to 1" in printed
    assert np.load(tmp_path / "scans.npy").mean() < 300
    own = client.session(client.sessions()[0].id)
    np.testing.assert_array_equal(own.image(0), np.load(tmp_path / "slice.npy"))

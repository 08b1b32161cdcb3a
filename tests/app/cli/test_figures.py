"""What the commands, the report and the exports say that a session saves."""

import json

import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image

from services.core.geometry import Rect
from services.simulators.tissue import SyntheticTissue
from tests.support.workflow import SEM, slow_session

TISSUE, FRAME = SyntheticTissue(0), Rect(0, 512, 0, 512)


@pytest.fixture
def stack(tmp_path):
    images = np.array([TISSUE.window(n, FRAME) for n in range(2)])
    tifffile.imwrite(path := tmp_path / "block.tif", images)
    return path


def test_one_command_says_what_my_stack_would_save(run, client, stack, tmp_path):
    masks = np.array([TISSUE.targets(n, FRAME) for n in range(2)], np.uint8)
    tifffile.imwrite(labels := tmp_path / "labels.tif", masks)
    mine = ("--scorer", "builtin:synthetic", "--dwell-us", 20, "--background-dwell-us", 0.2)
    block = ("--frame", "512x512", "--fields", 3, "--slices", 1000, "--cut-time-s", 1)
    costs = ("--masks", "--command-overhead-ms", 5, "--line-overhead-us", 10)
    files = (stack, "--labels", labels, "--preview", tmp_path / "preview.png")

    done = run("forecast", *files, *mine, *block, *costs)

    uniform_h = (3000 * (FRAME.pixels * 20e-6 + 0.005 + 512 * 10e-6) + 999) / 3600
    assert f"uniform scanning  {uniform_h:.1f} h" in done.out
    for words in ("20 µs a pixel", "should pay", "uint8", "“block.tif”", "on the tissue's labels"):
        assert words in done.out
    picture = np.asarray(Image.open(tmp_path / "preview.png").convert("RGB"))
    image, _, dose = np.array_split(picture, 3, axis=1)
    assert np.ptp(image, axis=2).max() == 0 < np.ptp(dose, axis=2).mean()
    assert client.specimens() == []


def test_a_calibration_gives_the_costs_that_are_not_stated(run, tmp_path):
    costs = {"scan_time_ns": 100, "command_overhead_ms": 800, "line_overhead_us": 60}
    (file := tmp_path / "measured.json").write_text(json.dumps({"noise": {}} | costs))
    options = ("--policy", "uniform", "--frame", "1000x1000", "--dwell-us", 1, "--json")

    done = run("forecast", *options, "--calibration", file, "--command-overhead-ms", 40)

    forecast = json.loads(done.out)
    assert (forecast["mean_scans"], 3600 * forecast["hours"]) == pytest.approx((10, 1.1))


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        (("--frame", "big"), 2, "not like 4096x3072"),
        (("--frame", "0x9"), 1, "width"),
        (("--dwell-us", "nan"), 2, "above 0"),
        (("--cut-time-s", "inf"), 2, "0 or more"),
        (("--specimen", "x"), 2, "not both"),
        (("--preview", "absent/a.png"), 2, "a folder that exists"),
        ((), 1, "needs a scorer"),
    ],
)
def test_bad_input_names_its_cause_and_leaves_nothing(run, client, stack, options, code, words):
    done = run("forecast", stack, *options)

    assert (done.code, done.out) == (code, "")
    assert words in done.err
    assert client.specimens() == []


def test_a_trial_says_what_adapting_would_have_saved_and_missed(run, client, tmp_path):
    request = {"instrument": SEM, "trial": True, "full_scans": 1}
    (settings := tmp_path / "trial.json").write_text(json.dumps(request))

    done = run("acquire", "--settings", settings, "--slices", 2, "--dwell-us", 20)

    session = client.session(client.sessions()[0].id)
    report = client.connection.request("GET", f"{session.path}/report").text
    saved = f"{session.info().usage.would_save_s:.1f} s"
    for text in (done.out, report):
        for words in ("would have saved", saved, "would have missed", "20 µs", "declared costs"):
            assert words in text
        assert "speed-up" not in text
    assert f"would have saved {saved}" in run("sessions", "list").out
    assert run("export", session.id, tmp_path / "trial.ome.zarr").code == 0
    planned = zarr.open_array(tmp_path / "trial.ome.zarr/planned/0")[1]
    np.testing.assert_array_equal(planned, session.planned_scans(1))
    assert planned.mean() < 100 < session.scans(1).min()


def test_a_measured_loss_reads_as_time_lost(run, client):
    session = slow_session(client)

    shown = run("sessions", "show", session.id).out

    report = client.connection.request("GET", f"{session.path}/report").text
    for words in ("measured", "7.0 s of that", "7.0 s lost"):
        assert words in shown
    for words in ("Instrument time (measured)", "7.0 s of waiting", "Time lost"):
        assert words in report

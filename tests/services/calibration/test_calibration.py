import json
import signal
import subprocess

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from typer.testing import CliRunner

from app.cli import cli as commands
from dwellwise.hardware import Hardware
from dwellwise.instrument import InstrumentError
from dwellwise.wire.instruments import Capabilities, Noise
from harness.servers import DWELLWISE, environment
from services.calibration.fit import fit_noise, noise_curve
from services.calibration.live import calibrate_live
from services.calibration.pairs import Pairs
from services.calibration.residuals import residuals
from services.calibration.result import Calibration
from services.core.errors import InvalidError
from services.numerics.noise import noisy_mean, scan_sigma
from tests.support.files import DATA, fei, needs_data, png

TRUE = Noise(slope=0.1, intercept=6, line_correlation=0.4)
LEVELS = np.array([70, 120, 170])


def field(seed=0, side=256):
    grain = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(side, side)), 3)
    return 120 + 80 * np.tanh(grain / grain.std())


def scanned(truth, scans, noise=TRUE):
    return noisy_mean(truth, scans, noise, np.random.default_rng([scans, 1]))


def assert_recovers(found, true):
    np.testing.assert_allclose(scan_sigma(LEVELS, found), scan_sigma(LEVELS, true), rtol=0.05)
    assert found.line_correlation == pytest.approx(true.line_correlation, abs=0.04)


@settings(max_examples=12, deadline=None, derandomize=True, database=None)
@given(
    noise=st.builds(
        Noise,
        slope=st.floats(0, 0.5),
        intercept=st.floats(4, 52),
        line_correlation=st.floats(0, 0.7),
    ),
    drift=st.tuples(st.floats(-12, 12), st.floats(-12, 12)),
    contrast=st.floats(0.5, 2),
)
def test_noise_is_recovered_despite_drift_and_other_contrast(noise, drift, contrast):
    slow = ndimage.shift(scanned(field(), 300, noise), drift, mode="nearest") * contrast + 9

    curve = noise_curve(residuals(scanned(field(), 1, noise), slow), 1)

    assert_recovers(fit_noise([curve]), noise)


@pytest.mark.parametrize(
    ("fast", "slow", "message"),
    [
        (scanned(field(), 300), scanned(field(), 1), "swapped"),
        (scanned(field(), 1), scanned(field(), 1), "swapped"),
        (scanned(field(), 1), field(seed=1), "same field"),
        (scanned(field(), 1), field()[:200], "shape"),
        (scanned(0 * field() + 99, 1), field(), "no contrast|same field"),
        (scanned(field(), 1, Noise()).clip(0, 255), field(), "clipped"),
    ],
)
def test_pairs_that_cannot_show_the_noise_are_refused(fast, slow, message):
    with pytest.raises(InvalidError, match=message):
        noise_curve(residuals(fast, slow), 1)


def test_saved_pairs_give_the_noise_of_one_scan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number in range(2):
        for folder, scans in (("fast", 4), ("slow", 400)):
            framed = np.pad(scanned(field(number), scans)[2:-2, 2:-2], ((2, 32), (2, 2)))
            file = tmp_path / folder / f"{scans * 50}ns_{number}.tif"
            fei(file, framed.round().astype(np.uint8), (256, 256), 30, dwell_s=scans * 5e-8)

    result = CliRunner().invoke(commands, "calibrate fast slow --scan-time-ns 50 --out noise.json")

    calibration = Calibration.load(tmp_path / "noise.json")
    assert_recovers(calibration.noise, TRUE)
    assert calibration.held_out_error < 0.02
    assert json.loads(result.stdout)["scan_time_ns"] == 50
    with pytest.raises(InvalidError, match="at least 10 times"):
        Pairs(tmp_path / "slow", tmp_path / "fast").calibrate(None, None)


def test_an_unknown_dwell_time_is_not_guessed(tmp_path):
    files = [png(tmp_path / f"{n}.png", scanned(field(), n).astype(np.uint8)) for n in (4, 400)]

    assert Pairs(*files).calibrate(None, None).scan_time_ns is None
    assert_recovers(Pairs(*files).calibrate(50, 200).noise, TRUE)
    with pytest.raises(InvalidError, match="--fast-dwell-ns"):
        Pairs(*files).calibrate(50, None)


@needs_data
def test_each_real_pair_is_predicted_from_the_others():
    pairs = Pairs(DATA / "dwell-pairs/100ns", DATA / "dwell-pairs/30us")

    calibration = pairs.calibrate(None, None)

    assert calibration.held_out_error < 0.15
    assert calibration.noise.line_correlation == pytest.approx(0.5, abs=0.05)
    assert calibration.scan_time_ns == 100


class Bench:
    """An 8-bit instrument with a clock of its own, on which a command costs 80 ms."""

    capabilities = Capabilities(
        width=600, height=300, alignment=24, dwells_ns=(50, 100, 200, 400), integration=(2, 16)
    )

    def __init__(self, fails_at=None):
        self.truth, self.rng = field(side=600)[:300] * 0.8, np.random.default_rng(0)
        self.now, self.scans, self.fails_at = 0.0, [], fails_at
        self.lit = self.closed = False

    def scan(self, scan):
        self.lit = True
        if len(self.scans) == self.fails_at:
            raise RuntimeError("the detector tripped")
        self.scans.append(scan)
        line_s = 55e-6 + scan.shape[1] * scan.dwell_ns * 1e-9
        self.now += 0.08 + scan.shape[0] * scan.frames * line_s
        truth = self.truth[scan.top : scan.bottom, scan.a : scan.b]
        pixels = noisy_mean(truth, round(scan.dwell_ns * scan.frames / 50), Noise(), self.rng)
        return pixels.round().clip(0, 255).astype(np.uint8)

    def advance(self, slice):
        raise AssertionError("calibration must not cut")

    def blank(self):
        self.lit = False

    def close(self):
        self.closed = True


def test_a_live_instrument_is_measured_within_its_limits():
    bench = Bench()

    calibration = calibrate_live(Hardware(lambda: bench), lambda: bench.now)

    assert_recovers(calibration.noise, Noise())
    assert calibration.command_overhead_ms == pytest.approx(80)
    assert calibration.line_overhead_us == pytest.approx(55)
    for scan in bench.scans:
        assert scan.dwell_ns in bench.capabilities.dwells_ns
        assert scan.frames <= 16
        assert all(
            edge % 24 == 0 or edge in (300, 600) for edge in (scan.top, scan.bottom, scan.a, scan.b)
        )
    assert (bench.lit, bench.closed) == (False, True)


def test_the_beam_is_blanked_after_a_fault_or_an_interrupt():
    def interrupt():
        raise KeyboardInterrupt

    faulty, interrupted = Bench(fails_at=1), Bench()

    with pytest.raises(InstrumentError, match="tripped"):
        calibrate_live(Hardware(lambda: faulty))
    with pytest.raises(KeyboardInterrupt):
        calibrate_live(Hardware(lambda: interrupted), interrupt)

    for bench in (faulty, interrupted):
        assert bench.scans
        assert (bench.lit, bench.closed) == (False, True)


def test_the_command_loads_an_adapter_with_its_options(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)  # pytest keeps its own handlers
    (tmp_path / "sem.toml").write_text("width = 400\nheight = 400\nscan_time_ns = 80")
    line = f"calibrate --adapter simulator --config sem.toml -o 'noise={TRUE.model_dump_json()}'"

    calibration = Calibration.model_validate_json(CliRunner().invoke(commands, line).stdout)

    assert_recovers(calibration.noise, TRUE)
    assert calibration.scan_time_ns == 80


TALKATIVE_ADAPTER = """
import sys, dwellwise.wire.instruments as wire

class Adapter:
    capabilities = wire.Capabilities(width=64, height=64)
    advance = close = print

    def scan(self, scan):
        print("lit", flush=True)
        sys.stdin.readline()

    def blank(self):
        print("blanked", flush=True)
"""


def test_a_terminated_command_blanks_the_beam(tmp_path):
    (tmp_path / "talkative.py").write_text(TALKATIVE_ADAPTER)
    command = [DWELLWISE, "calibrate", "--adapter", "talkative:Adapter"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, env=environment(tmp_path), **pipes) as process:
        assert process.stdout.readline() == "lit\n"
        process.send_signal(signal.SIGTERM)

        assert "blanked" in process.communicate("\n")[0]

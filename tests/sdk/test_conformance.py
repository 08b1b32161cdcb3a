"""The kit passes good adapters and names the flaw of each bad one."""

import re
import subprocess
import sys
from dataclasses import replace

import pytest

from dwellwise.conformance import conform
from dwellwise.hardware import Hardware
from harness.servers import KEY, ROOT, environment, eventually
from tests.support.bridges import Recorder

GUIDE = ROOT / "docs" / "instruments.md"

# The SDK's own command, where nothing of the server's can be imported.
SDK_ALONE = """
import sys
for name in "app services models scipy fastapi typer sqlalchemy jax filelock".split():
    sys.modules[name] = None
from dwellwise.cli import main
main()
"""


def stale(scan, sem, memory):
    return memory.setdefault(scan.shape, sem(scan))


def sticky_frames(scan, sem, memory):
    frames, memory["frames"] = max(scan.frames, memory.get("frames", 1)), scan.frames
    return sem(replace(scan, frames=frames))


BAD_ADAPTERS = {
    "whole frame": lambda scan, sem, _: sem(scan).T,
    "each scan is a new frame": stale,
    "rectangles land": lambda s, sem, _: sem(replace(s, a=s.a - bool(s.a), b=s.b - bool(s.a))),
    "more scans lower": lambda scan, sem, _: sem(replace(scan, dwell_ns=5000)),
    "dwell times and integration": lambda scan, sem, _: sem(replace(scan, frames=1)),
    "no setting is left over": sticky_frames,
    "masks": lambda scan, sem, _: sem(replace(scan, mask=None)),
    "detector range": lambda scan, sem, _: sem(scan) * 2.0,
}


@pytest.mark.parametrize(("check", "flaw"), BAD_ADAPTERS.items())
def test_a_flawed_adapter_fails_its_check(check, flaw):
    sem, memory = Recorder(integration=(2, 64), detector_range=(0, 255)), {}
    good = sem.scan
    sem.scan = lambda scan: flaw(scan, good, memory)

    with Hardware(lambda: sem) as hardware:
        [finding] = [each for each in conform(hardware) if each.check.startswith(check)]

    assert finding.outcome == "FAIL"
    assert not any(call[0] == "cut" for call in sem.calls)


def test_the_simulator_passes_every_check(cli):
    options = ["-o", "integration=[2,512]", "-o", "detector_range=[0,255]", "-o", "alignment=8"]
    result = cli("conform", "simulator", "--cut", *options)

    assert result.returncode == 0, result.stdout + result.stderr
    assert {line.split()[0] for line in result.stdout.splitlines()} == {"pass"}


def test_the_guides_adapter_conforms_and_acquires_with_the_sdk_alone(tmp_path, url, client):
    example = re.search(r"```python\n(.*?)```", GUIDE.read_text(), re.DOTALL)[1]
    (tmp_path / "my_sem.py").write_text(example)
    place = {"cwd": tmp_path, "env": environment(tmp_path, DWELLWISE_API_KEY=KEY)}
    command = [sys.executable, "-c", SDK_ALONE]

    subprocess.run([*command, "conform", "my_sem:MySem", "--cut"], check=True, **place)
    arguments = ["bridge", "my_sem:MySem", "--name", "guide", "--url", url]
    with subprocess.Popen([*command, *arguments], **place) as bridge:
        try:
            listed = lambda: [each["name"] for each in client.connection.get("/instruments")]  # noqa: E731
            eventually(lambda: "guide" in listed())
            instrument = {"driver": "bridge", "name": "guide"}
            info = client.create_session(
                policy="uniform", slices=2, full_scans=600, instrument=instrument
            ).wait()
        finally:
            bridge.terminate()

    assert (info.state, info.usage.lost_exposures) == ("finished", 0)

"""An adapter's thread, its deadlines, and the beam on every way out."""

import threading

import numpy as np
import pytest

from dwellwise import InstrumentError, Scan
from dwellwise.adapters import find_adapter
from dwellwise.hardware import HangError, Hardware
from harness.servers import eventually
from tests.support.bridges import Recorder

SCAN = Scan(0, 8, 0, 8, 50, 1)


@pytest.mark.parametrize("exit", [KeyboardInterrupt, SystemExit, ValueError])
def test_the_beam_is_blanked_on_every_way_out(exit):
    sem = Recorder()

    def work():
        with Hardware(lambda: sem) as hardware:
            hardware.scan(SCAN)
            raise exit

    with pytest.raises(exit):
        work()

    assert sem.calls[-3:] == [("scan", None), ("blank",), ("close",)]


def test_an_idle_beam_is_blanked_unasked(monkeypatch):
    monkeypatch.setattr("dwellwise.hardware.IDLE_S", 0.01)
    sem = Recorder()
    with Hardware(lambda: sem) as hardware:
        hardware.scan(SCAN)
        eventually(lambda: sem.calls[-1] == ("blank",))


@pytest.mark.parametrize(
    ("scan", "complaint"),
    [
        (lambda _: np.zeros((4, 8)), "shape"),
        (lambda _: np.full((8, 8), np.nan), "NaN"),
        (lambda _: np.zeros((8, 8), bool), "dtype"),
        (lambda _: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_an_unusable_frame_is_an_error(scan, complaint):
    sem = Recorder()
    sem.scan = scan
    with Hardware(lambda: sem) as hardware, pytest.raises(InstrumentError, match=complaint):
        hardware.scan(SCAN)


def test_a_hung_scan_is_given_up_and_blanked_when_it_returns():
    sem, released = Recorder(command_overhead_ms=0), threading.Event()
    sem.before = lambda call: call[0] == "scan" and released.wait()
    with Hardware(lambda: sem) as hardware:
        with pytest.raises(HangError, match="did not return"):
            hardware.scan(SCAN, grace_s=0.01)
        with pytest.raises(HangError, match="still not returned"):
            hardware.advance(1)
        released.set()
        eventually(lambda: not hardware.hung)
        assert sem.calls[-2:] == [("scan", None), ("blank",)]


def test_a_long_scan_is_not_cut_short():
    sem = Recorder(command_overhead_ms=0)
    sem.before = lambda call: call[0] == "scan" and threading.Event().wait(0.2)
    with Hardware(lambda: sem) as hardware:
        a_minute = Scan(0, 8, 0, 8, 1e9, 1)
        assert hardware.scan(a_minute, grace_s=0.001).shape == (8, 8)


def test_a_third_party_adapter_loads_by_entry_point(tmp_path, monkeypatch):
    (info := tmp_path / "acme-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: acme\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[dwellwise.instruments]\nacme = tests.support.bridges:Recorder\n"
    )
    monkeypatch.syspath_prepend(tmp_path)

    with Hardware(find_adapter("acme", {"width": 40})) as hardware:
        assert hardware.capabilities.width == 40
    with pytest.raises(InstrumentError, match=r"installed: .*acme.*simulator"):
        find_adapter("acne", {})
    with pytest.raises(InstrumentError, match="lacks"):
        Hardware(find_adapter("builtins:dict", {}))

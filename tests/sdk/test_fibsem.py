"""The fibsem adapter, on fibsem's Demo back end. They need the `fibsem` extra."""

import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import tifffile

from dwellwise import Client, InstrumentError, Scan
from dwellwise.adapters import find_adapter
from dwellwise.bridge import Bridge
from dwellwise.hardware import Hardware
from dwellwise.outbox import Outbox
from harness.servers import KEY, ServerProcess

fibsem = pytest.importorskip("fibsem")

import yaml  # noqa: E402
from fibsem.microscopes.tescan import to_tescan_image_roi  # noqa: E402
from fibsem.structures import FibsemRectangle  # noqa: E402

from dwellwise.adapters.fibsem import FIB, SEM, fractions  # noqa: E402

DEMO = {"manufacturer": "Demo", "address": "127.0.0.1"}
FRAME = {"width": 1500, "height": 100, "pixel_size_nm": 5}
SPECIMEN = np.random.default_rng(0).integers(0, 256, (100, 1500), np.uint8)
SCAN = Scan(0, 10, 0, 10, 50, 1)


@pytest.fixture
def options(tmp_path, monkeypatch):
    """Demo then shows `SPECIMEN`."""
    monkeypatch.setenv("FIBSEM_SIM_NO_DELAY", "1")
    tifffile.imwrite(tmp_path / "slice.tif", SPECIMEN)
    shipped = Path(fibsem.__file__).parent / "config" / "microscope-configuration.yaml"
    configuration = yaml.safe_load(shipped.read_text())
    configuration["info"]["ip_address"] = DEMO["address"]
    configuration["sim"] = {"sem": str(tmp_path), "fib": str(tmp_path), "use_cycle": True}
    (tmp_path / "demo.yaml").write_text(yaml.safe_dump(configuration))
    return DEMO | FRAME | {"configuration": tmp_path / "demo.yaml"}


def spy(monkeypatch, microscope, method):
    calls, real = [], getattr(microscope, method)
    monkeypatch.setattr(microscope, method, lambda *a, **k: calls.append((a, k)) or real(*a, **k))
    return calls


@pytest.mark.parametrize("side", [1500, 1000, 1536, 884])
def test_every_edge_survives_fibsems_own_conversions(side):
    spans = [(0, n) for n in range(1, side + 1)] + [(n, side) for n in range(side)]
    for a, b in [*spans, *((n, min(n + 7, side)) for n in range(side))]:
        offset, size = fractions(a, b, side)
        area = FibsemRectangle(offset, offset, size, size)

        assert area.is_valid_reduced_area
        assert area.to_pixel_coordinates((side, side)) == (a, a, b - a, b - a)
        assert to_tescan_image_roi(area, (side, side)) == (a, a, b - 1, b - 1)


def test_scans_are_pixel_exact_at_a_width_of_1500(options):
    treacherous = [n for n in range(1, 1500) if int(n / 1500 * 1500) != n]
    assert treacherous
    with Hardware(find_adapter("fibsem", options)) as hardware:
        for n in treacherous[::8]:
            for a, b in ((n, 1500), (0, n), (1500 - n, 1500), (n, n + 1)):
                pixels = hardware.scan(Scan(29, 57, a, b, 50, 1))
                np.testing.assert_array_equal(pixels, SPECIMEN[29:57, a:b])
        np.testing.assert_array_equal(hardware.scan(Scan(0, 100, 0, 1500, 50, 1)), SPECIMEN)
        with pytest.raises(InstrumentError, match="leaves the frame"):
            hardware.scan(Scan(0, 10, 1490, 1510, 50, 1))


def test_every_parameter_is_set_on_every_scan(options, monkeypatch):
    sem = find_adapter("fibsem", options)()
    calls = spy(monkeypatch, sem.microscope, "acquire_image")
    sem.scan(Scan(0, 10, 0, 10, 400, 75))
    sem.microscope.set_field_of_view(8e-6, SEM)  # someone used the vendor's program
    sem.blank()
    assert sem.microscope.is_blanked(SEM)

    sem.scan(SCAN)

    ((first,), _), ((second,), by_name) = calls
    assert (first.dwell_time, first.frame_integration) == (pytest.approx(4e-7), 75)
    assert (second.dwell_time, second.frame_integration) == (pytest.approx(5e-8), None)
    assert "beam_type" not in by_name
    assert sem.microscope.get_field_of_view(SEM) == pytest.approx(7.5e-6)
    assert not sem.microscope.is_blanked(SEM)


def test_a_field_of_view_that_the_microscope_clipped_is_an_error(options, monkeypatch):
    sem = find_adapter("fibsem", options)()
    image = sem.microscope.acquire_image(beam_type=SEM)
    monkeypatch.setattr(sem.microscope, "acquire_image", lambda _: image)

    with pytest.raises(InstrumentError, match="instead of 5 nm"):
        sem.scan(SCAN)


def test_tescan_is_offered_no_integration_and_has_its_beam_turned_off(options, monkeypatch):
    demo = find_adapter("fibsem", options)().microscope
    monkeypatch.setattr("fibsem.utils.setup_session", lambda **_: (demo, None))
    sem = find_adapter("fibsem", options | {"manufacturer": "Tescan"})()
    demo.turn_on(SEM)

    sem.blank()

    assert sem.capabilities.integration is None
    assert not demo.is_on(SEM)


def test_milling_steps_through_the_block_and_leaves_both_beams_blanked(options, monkeypatch):
    cut = {"by": "mill", "x_um": 0, "first_y_um": 1, "step_nm": 20, "width_um": 9, "depth_um": 1}
    advance = cut | {"settings": {"milling_current": 1e-9}}
    sem = find_adapter("fibsem", options | {"advance": advance})()
    drawn, milled = (spy(monkeypatch, sem.microscope, m) for m in ("draw_rectangle", "run_milling"))
    imaging_current = sem.microscope.get_beam_current(FIB)

    sem.advance(1)
    sem.advance(2)

    assert [pattern.centre_y for (pattern,), _ in drawn] == pytest.approx([1e-6, 1.02e-6])
    assert [arguments[0] for arguments, _ in milled] == [1e-9, 1e-9]
    assert sem.microscope.get_beam_current(FIB) == imaging_current
    assert sem.microscope.is_blanked(SEM)
    assert sem.microscope.is_blanked(FIB)


def test_a_hook_gets_the_slice_and_its_failure_is_an_error(options):
    hook = [sys.executable, "-c", "import sys; sys.exit(int(sys.argv[1]) - 1)"]
    sem = find_adapter("fibsem", options | {"advance": {"by": "hook", "command": hook}})()

    sem.advance(1)
    with pytest.raises(InstrumentError, match="status 3"):
        sem.advance(4)


def test_by_default_the_operator_cuts_and_an_address_is_required(options):
    with pytest.raises(InstrumentError, match="operator"):
        find_adapter("fibsem", options)().advance(1)
    del options["address"]
    with pytest.raises(ValueError, match="address"):
        find_adapter("fibsem", options)()


def test_a_bridge_acquires_from_the_demo_microscope(options, tmp_path, request):
    server = ServerProcess(tmp_path)
    server.start()
    request.addfinalizer(server.kill)
    with Client(server.url, KEY) as client, Hardware(find_adapter("fibsem", options)) as hardware:
        bridge = Bridge(client.connection, "sem", hardware, Outbox("pc"), threading.Event())
        bridge.step(0)
        # Demo shows one noiseless picture again and again, which the checks take for a copy.
        settings = {"policy": "uniform", "slices": 2, "full_scans": 600, "check_frames": False}
        session = client.create_session(instrument={"driver": "bridge", "name": "sem"}, **settings)

        def run():
            while session.info().state == "running":
                bridge.step(0.1)
            return session.info()

        assert "the operator cuts" in run().reason
        session.confirm_cut()
        assert run().state == "finished"
        np.testing.assert_array_equal(session.image(1), SPECIMEN)

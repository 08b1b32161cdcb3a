"""Thermo Fisher and Tescan SEMs, through fibsem. Remarks on it are from its 0.5.3 source."""

import math
import subprocess
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from dwellwise.instrument import InstrumentError, Scan
from dwellwise.wire.base import Nanometres, Request, Side
from dwellwise.wire.instruments import Capabilities

try:
    from fibsem import structures, utils
except ModuleNotFoundError as error:
    raise InstrumentError("this adapter needs the `fibsem` extra to be installed") from error

SEM, FIB = structures.BeamType.ELECTRON, structures.BeamType.ION
THERMO_INTEGRATION = (2, 512)
NUDGE_PX = 1e-3  # far more than a float's error, and far less than rounding would notice

Positive = Annotated[float, Field(gt=0)]


class ByOperator(Request):
    by: Literal["operator"]


class ByHook(Request):
    by: Literal["hook"]
    command: list[str] = Field(min_length=1)
    """Run with the new slice's number as its last argument. Status 0 means that it has cut."""


class ByMilling(Request):
    """Positions are from the centre of the ion beam's image, with y upward."""

    by: Literal["mill"]
    x_um: float
    first_y_um: float
    """The middle of the cut that lays slice 1 bare."""
    step_nm: float
    """From one cut to the next along y; its size is the slice's thickness."""
    width_um: Positive
    depth_um: Positive
    settings: dict[str, Any]
    """The fields of fibsem's `FibsemMillingSettings`, in SI units."""


class Options(Request):
    manufacturer: Literal["ThermoFisher", "Tescan", "Demo"]
    address: str = Field(min_length=1)
    """It has no default, because fibsem's own is some other machine on the local network."""
    width: Side
    height: Side
    pixel_size_nm: Nanometres
    scan_time_ns: Positive = 50.0
    command_overhead_ms: float = 50.0
    line_overhead_us: float = 0.0
    drift_px: int = 0
    detector_range: tuple[float, float] | None = None
    configuration: Path | None = None
    """fibsem's microscope configuration file."""
    advance: ByOperator | ByHook | ByMilling = Field(ByOperator(by="operator"), discriminator="by")


class FibsemInstrument:
    def __init__(self, **options: Any) -> None:
        self._options = given = Options.model_validate(options)
        self._tescan = given.manufacturer == "Tescan"
        self._field_m = given.width * given.pixel_size_nm * 1e-9
        self.capabilities = Capabilities(
            **given.model_dump(include=set(Capabilities.model_fields)),
            # fibsem drops the frame count on Tescan without a word.
            integration=None if self._tescan else THERMO_INTEGRATION,
        )
        if isinstance(given.advance, ByMilling):
            self._milling = structures.FibsemMillingSettings(**given.advance.settings)
            if not given.advance.step_nm:
                raise InstrumentError("advance.step_nm must not be 0")
        self._is_milling = False
        self.microscope, _ = utils.setup_session(
            config_path=given.configuration,
            setup_logging=False,
            ip_address=given.address,
            manufacturer=given.manufacturer,
        )

    def scan(self, scan: Scan) -> np.ndarray:
        width, height = self.capabilities.width, self.capabilities.height
        if not (0 <= scan.top < scan.bottom <= height and 0 <= scan.a < scan.b <= width):
            raise InstrumentError("the area leaves the frame")  # fibsem would clip it silently
        left, across = fractions(scan.a, scan.b, width)
        top, down = fractions(scan.top, scan.bottom, height)
        area = structures.FibsemRectangle(left, top, across, down)
        settings = structures.ImageSettings(
            beam_type=SEM,
            resolution=(width, height),
            hfw=self._field_m,
            reduced_area=None if scan.shape == (height, width) else area,
            dwell_time=scan.dwell_ns * 1e-9,
            frame_integration=scan.frames if scan.frames > 1 else None,
            line_integration=None,
            scan_interlacing=None,
            drift_correction=False,
            autocontrast=False,
            save=False,
        )
        # On Tescan, fibsem keeps a field of view that is up to 1 µm off unless it is set here.
        self.microscope.set_field_of_view(self._field_m, SEM)
        self._unblank(SEM)
        # On Thermo, passing `beam_type=` as well would discard the settings.
        image = self.microscope.acquire_image(settings)
        # fibsem clips the field of view to the microscope's limits.
        found_nm, wanted_nm = image.metadata.pixel_size.x * 1e9, self._options.pixel_size_nm
        if not math.isclose(found_nm, wanted_nm, rel_tol=0.01):
            raise InstrumentError(f"its pixels are {found_nm:.4g} nm instead of {wanted_nm:g} nm")
        return image.data

    def advance(self, slice: int) -> None:
        how = self._options.advance
        if isinstance(how, ByOperator):
            raise InstrumentError("the operator cuts on this instrument")
        self.blank()
        if isinstance(how, ByMilling):
            self._mill(how, slice)
        elif status := subprocess.run([*how.command, str(slice)], check=False).returncode:
            raise InstrumentError(f"{how.command[0]} exited with status {status}")

    def autofocus(self) -> None:
        self._unblank(SEM)
        self.microscope.auto_focus(SEM)

    def blank(self) -> None:
        try:
            if self._is_milling:
                self.microscope.stop_milling()
                self._blank(FIB)
                self._is_milling = False
        finally:
            self._blank(SEM)

    def close(self) -> None:
        self.microscope.disconnect()

    def _mill(self, cut: ByMilling, slice: int) -> None:
        microscope, milling = self.microscope, self._milling
        current, voltage = microscope.get_beam_current(FIB), microscope.get_beam_voltage(FIB)
        self._is_milling = True
        microscope.setup_milling(milling)
        microscope.draw_rectangle(
            structures.FibsemRectangleSettings(
                width=cut.width_um * 1e-6,
                height=abs(cut.step_nm) * 1e-9,
                depth=cut.depth_um * 1e-6,
                centre_x=cut.x_um * 1e-6,
                centre_y=cut.first_y_um * 1e-6 + (slice - 1) * cut.step_nm * 1e-9,
            )
        )
        self._unblank(FIB)
        microscope.run_milling(milling.milling_current, milling.milling_voltage)
        microscope.finish_milling(current, voltage)
        self._is_milling = False
        if not self._tescan:
            self._blank(FIB)

    def _blank(self, beam: Any) -> None:
        if self._tescan:  # fibsem knows no blanker there, and only logs a warning
            self.microscope.turn_off(beam)
        elif not self.microscope.blank(beam):
            raise InstrumentError(f"the {beam.name.lower()} beam did not blank")

    def _unblank(self, beam: Any) -> None:
        if not self._tescan:  # there, fibsem turns the beam on before each use
            self.microscope.unblank(beam)


def fractions(start: int, stop: int, side: int) -> tuple[float, float]:
    """The offset and size, as shares of the frame, that come back as exactly these pixels.

    fibsem truncates fraction × side, and so loses a pixel wherever the quotient was rounded down.
    """
    if stop < side:
        return (start + NUDGE_PX) / side, (stop - start + NUDGE_PX) / side
    # At the frame's far edge there is no room for a nudge, as a valid area ends by 1.
    return _least_share(start, side), _least_share(stop - start, side)


def _least_share(pixels: int, side: int) -> float:
    share = pixels / side
    return share if int(share * side) == pixels else math.nextafter(share, 1)

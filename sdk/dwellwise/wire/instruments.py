"""What an instrument declares about itself."""

from typing import Literal

from pydantic import Field

from dwellwise.wire.base import Name, Nanometres, Request, Side


class Noise(Request):
    """One scan's standard deviation is slope × grey level + intercept (the paper's mμ + b)."""

    slope: float = Field(0.5, ge=0, le=100)
    intercept: float = Field(52.0, ge=-1e12, le=1e12)
    line_correlation: float = Field(0.0, ge=0, le=0.95)
    """Between neighbours along a scan line."""


class Capabilities(Request):
    """The planner asks only for what is declared here."""

    width: Side
    height: Side
    pixel_size_nm: Nanometres | None = None
    scan_time_ns: float = Field(50.0, gt=0, le=1e9)
    """Beam time on one pixel for one scan."""
    command_overhead_ms: float = Field(50.0, ge=0, le=1e7)
    """What a question costs beyond its beam time."""
    masks: bool = False
    """Whether a question may light only some pixels of its rectangle."""
    alignment: int = Field(1, ge=1, le=256)
    """A rectangle's edges lie on multiples of this many pixels, or on the frame's edge."""
    drift_px: int = Field(0, ge=0, le=64)
    """How far a scan may land from where it was aimed."""

    def split_scans(self, scans: int) -> list[int]:
        """The scan counts, largest first, of the commands that together give `scans`."""
        return [scans]

    def seconds(self, pixel_scans: float, commands: float) -> float:
        return pixel_scans * self.scan_time_ns * 1e-9 + commands * self.command_overhead_ms * 1e-3


class External(Capabilities):
    """The caller is the microscope: it fetches questions and sends answers."""

    driver: Literal["external"] = "external"


class Simulated(Capabilities):
    """The server's simulated SEM."""

    driver: Literal["simulated"] = "simulated"
    width: Side = 1024
    height: Side = 768
    masks: bool = True
    specimen: Name | None = None
    """The id of an uploaded specimen, which then sets the frame. Left out: synthetic tissue."""
    noise: Noise | None = None
    """In the specimen's units. Left out: the paper's, scaled to the specimen's grey range."""
    seed: int = Field(0, ge=0, lt=2**63)

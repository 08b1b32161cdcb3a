"""What an instrument declares about itself."""

import math
from datetime import datetime
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from dwellwise.exposure import Exposure, Limits
from dwellwise.wire.base import Name, Nanometres, Reply, Request, Scans, Side

INSTRUMENT_NAME = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"
ANOTHER_GROUP = "another-group"

Nanoseconds = Annotated[float, Field(gt=0, le=1e14)]


class Noise(Request):
    """One scan's standard deviation is slope × grey level + intercept (the paper's mμ + b)."""

    slope: float = Field(0.5, ge=0, le=100)
    intercept: float = Field(52.0, ge=-1e12, le=1e12)
    line_correlation: float = Field(0.0, ge=0, le=0.95)
    """Between neighbours along a scan line."""


class Work(NamedTuple):
    """The arguments of `Capabilities.seconds`."""

    pixel_scans: float
    commands: float
    lines: float


class Capabilities(Request):
    """The planner asks only for what is declared here."""

    width: Side
    height: Side
    pixel_size_nm: Nanometres | None = None
    scan_time_ns: float = Field(50.0, gt=0, le=1e9)
    """Beam time on one pixel for one scan."""
    command_overhead_ms: float = Field(50.0, ge=0, le=1e7)
    """What a question costs beyond its beam time."""
    line_overhead_us: float = Field(0.0, ge=0, le=1e7)
    """What each line costs in flyback and settling, on every frame of a command. Under a mask, so
    does each unbroken run of lit pixels."""
    masks: bool = False
    """Whether a question may light only some pixels of its rectangle."""
    alignment: int = Field(1, ge=1, le=256)
    """A rectangle's edges lie on multiples of this many pixels, or on the frame's edge."""
    drift_px: int = Field(0, ge=0, le=64)
    """How far, along each axis, a slice's survey may land from where it was aimed, and a rescan
    from the survey. A run that finds more warns, and allows for that too."""
    dwells_ns: Annotated[tuple[Nanoseconds, ...], Field(max_length=256, fail_fast=True)] | None = (
        None
    )
    """The dwell times on offer: `scan_time_ns` and multiples of it. Left out: every multiple."""
    max_dwell_ns: Nanoseconds | None = None
    integration: tuple[Scans, Scans] | None = None
    """The fewest and the most frames that one command can average. One frame is always allowed."""
    detector_range: tuple[float, float] | None = None
    """The values at which the detector clips."""
    confirms: bool = False
    """Whether it claims each question before firing, and reports its failures and its cuts."""

    @model_validator(mode="after")
    def _limits_agree(self) -> Self:
        if self.dwells_ns is not None:
            multiples = [dwell / self.scan_time_ns for dwell in self.dwells_ns]
            if not all(math.isclose(each, round(min(each, 2**53))) for each in multiples):
                raise ValueError("each of dwells_ns must be a whole multiple of scan_time_ns")
            if 1 not in map(round, multiples):
                raise ValueError("dwells_ns must hold scan_time_ns itself")
        if self.max_dwell_ns is not None and self.max_dwell_ns < self.scan_time_ns:
            raise ValueError("max_dwell_ns is below scan_time_ns")
        if self.integration and self.integration[0] > self.integration[1]:
            raise ValueError("integration is the fewest frames, then the most")
        if self.detector_range and self.detector_range[0] >= self.detector_range[1]:
            raise ValueError("detector_range is the lowest value, then the highest")
        return self

    def split_scans(self, scans: int) -> list[int]:
        """The scan counts, largest first, of the commands that together give `scans`."""
        return list(self._limits().split(scans))

    def exposure(self, scans: int) -> Exposure:
        """How one command gives `scans`, which must be a count that `split_scans` returns."""
        return self._limits().exposure(scans)

    def _limits(self) -> Limits:
        return Limits(self.scan_time_ns, self.dwells_ns, self.max_dwell_ns, self.integration)

    def declared(self) -> "Capabilities":
        """Without what a driver adds."""
        return Capabilities(**self.model_dump(include=set(Capabilities.model_fields)))

    def seconds(self, pixel_scans: float, commands: float, lines: float = 0) -> float:
        return (
            pixel_scans * self.scan_time_ns * 1e-9
            + commands * self.command_overhead_ms * 1e-3
            + lines * self.line_overhead_us * 1e-6
        )

    def work(self, shape: tuple[int, int], scans: int, mask: np.ndarray | None = None) -> Work:
        """What it takes to give a rectangle, or its lit pixels, so many scans."""
        lit, runs = shape[0] * shape[1], shape[0]
        if mask is not None:
            lit = int(np.count_nonzero(mask))
            runs = int(np.count_nonzero(mask[:, 1:] > mask[:, :-1]) + np.count_nonzero(mask[:, 0]))
        frames = [self.exposure(each).frames for each in self.split_scans(scans)]
        return Work(lit * scans, len(frames), runs * sum(frames))

    def dwell_us(self, scans: float) -> float:
        return scans * self.scan_time_ns / 1000


class External(Capabilities):
    """The caller is the microscope: it fetches questions and sends answers."""

    driver: Literal["external"] = "external"


class Bridged(Capabilities):
    """The instrument that `dwellwise bridge` announced under this name, which sets all the rest."""

    driver: Literal["bridge"] = "bridge"
    name: str = Field(pattern=INSTRUMENT_NAME)
    width: Side = 1
    height: Side = 1


class Announcement(Capabilities):
    """What a bridge tells the server: its instrument's limits, and what it remembers."""

    claimant: Name | None = None
    """The bridge's own id, as in its claims. Only one may drive an instrument."""
    replaces: Name | None = None
    """The start of the id of the bridge from which this one takes the instrument over."""
    face: int = Field(0, ge=0, lt=2**31)
    """The highest that the bridge has been told of."""
    cut_in_doubt: bool = False


class InstrumentInfo(Reply):
    name: str
    capabilities: dict[str, object]
    announced_at: datetime
    claimant: str | None = None
    """The id of the bridge that drives it."""
    face: int = 0
    """Rises with every cut, and whenever a session begins on it."""
    cut_in_doubt: bool = False
    """Whether its last cut has begun and is not confirmed."""
    queue: list[str]
    """The ids of its unended sessions, oldest first, with `another-group` in place of those out of
    the caller's reach. The first one owns the instrument."""


class Fault(Request):
    """Something for the simulator to get wrong."""

    kind: Literal[
        "error", "hang", "partial", "blank", "saturated", "copy", "defocus", "blur", "dim", "cut"
    ]
    """Autofocus cures `defocus` but not `blur`. `dim` loses 2% of the signal with each slice."""
    at: int = Field(ge=0, le=2**31)
    """The `number` of a question. For `cut` a slice, and for `dim` the last bright slice."""
    times: int = Field(1, ge=1, le=1000)
    """How many attempts at the question it spoils."""
    hang_s: float = Field(60.0, ge=0, le=3600)


class Hazard(Request):
    """Something for the simulated block to do. Grey levels are on the scale of 8 bits."""

    kind: Literal["charging", "shadow", "smudge", "resin", "debris", "skipped_cut"]
    at: int = Field(ge=0, le=2**31)
    """Its first slice."""
    slices: int | None = Field(None, ge=1, le=2**31)
    """Left out: one for `debris` and `skipped_cut`, and to the block's end for the others."""
    row: float | None = Field(None, ge=-1e6, le=1e6)
    column: float | None = Field(None, ge=-1e6, le=1e6)
    """Its centre, by default the frame's. Resin without one fills the lowest third."""
    radius_px: float = Field(80.0, gt=0, le=1e6)
    level: float | None = Field(None, ge=-1e12, le=1e12)
    """What charging adds (80), or the grey of a smudge (150), resin (200) or debris (225)."""
    is_stuck: bool = False
    """A sweep does not remove this debris."""


class Simulated(Capabilities):
    """The server's simulated SEM."""

    driver: Literal["simulated"] = "simulated"
    width: Side = 1024
    height: Side = 768
    masks: bool = True
    confirms: Literal[True] = True
    specimen: Name | None = None
    """The id of an uploaded specimen, which then sets the frame. Left out: synthetic tissue."""
    noise: Noise | None = None
    """In the specimen's units. Left out: the paper's, scaled to the specimen's grey range."""
    seed: int = Field(0, ge=0, lt=2**63)
    faults: list[Fault] = Field([], max_length=100, fail_fast=True)
    hazards: list[Hazard] = Field([], max_length=100, fail_fast=True)

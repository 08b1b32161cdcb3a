"""Cartesian MRI: uploaded series, sessions that choose phase-encode lines, and reusable masks."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from dwellwise.wire.base import Name, Reply, Request
from dwellwise.wire.scorers import JobInfo
from dwellwise.wire.sessions import State

MIN_MATRIX = 8
MAX_MATRIX = 1024
MAX_TRAINING_SLICES = 64

Matrix = Annotated[int, Field(ge=MIN_MATRIX, le=MAX_MATRIX)]
Content = Literal["image", "kspace"]
Layer = Literal["image", "mean", "deviation", "kspace"]
MaskFormat = Literal["npy", "cfl", "hdr"]


class Reading(Request):
    """What a file does not always say of itself."""

    content: Content | None = None
    """Left out: real values are an image, and complex ones are told by where their energy lies."""
    slice_axis: int | None = Field(None, ge=0, le=2)
    """Of a 3D .npy or NIfTI array. Complex .npy stacks need it, as their axis might be coils."""
    transpose: bool = False
    """Swap the phase-encode and readout directions."""


class SeriesInfo(Reply):
    id: str
    name: str
    owner: str
    group: str
    created_at: datetime
    slices: int
    height: int
    """The number of phase-encode lines."""
    width: int
    content: Content
    notes: list[str]
    """How the file was read."""


class Assumptions(Request):
    lines: int = Field(ge=1, le=MAX_MATRIX)
    """How many phase-encode lines to take in all."""
    smooth_phase: bool = True
    """Whether the image's phase varies slowly, so that a line tells of its mirror image too."""
    wavelets: bool = False
    """Sparse wavelet details, besides sparse gradients."""
    seed: int = Field(0, ge=0, lt=2**31)


class ExternalScanner(Request):
    """The caller measures the lines."""

    driver: Literal["external"]
    height: Matrix
    """The number of phase-encode lines."""
    width: Matrix


class SimulatedScanner(Request):
    driver: Literal["simulated"] = "simulated"
    series: Name | None = None
    """The id of an uploaded series. Left out: a head phantom with a smooth phase."""
    slice: int | None = Field(None, ge=0, lt=2**31)
    """Of the series. Left out: the middle one."""
    height: Matrix = 256
    """Of the phantom. A series has its own size."""
    width: Matrix = 256
    noise: float = Field(0.0, ge=0, le=1)
    """Added to each real and imaginary part, as a share of the image's bright level."""


class KspaceRequest(Assumptions):
    name: Name | None = None
    batch: int = Field(1, ge=1, le=32)
    """Lines in each question after the first, which asks for the centre."""
    instrument: SimulatedScanner | ExternalScanner = SimulatedScanner()


class LineQuestion(Reply):
    """Answer with a complex array that has one row for each of these lines, in this order."""

    id: int
    lines: list[int]
    """Rows of the centred k-space, whose origin is at (height // 2, width // 2)."""
    gain: float | None
    """The information expected of it, in nats. The centre is taken unscored."""
    answered_at: datetime | None
    bound: float | None
    """The variational bound on −log P(y) after its answer, in nats and up to a constant."""


class KspaceInfo(Reply):
    id: str
    name: str | None
    state: State
    reason: str | None
    created_at: datetime
    settings: KspaceRequest
    measured: list[int]
    """The lines so far, in the order taken."""
    question: LineQuestion | None
    """Null unless the session is running."""
    scanner: JobInfo | None
    """A simulated scanner's latest job. Its result gives `psnr_db` against the full scan."""


class DesignRequest(Assumptions):
    series: list[Name] = Field(min_length=1, max_length=MAX_TRAINING_SLICES, fail_fast=True)
    """The ids of uploaded series with the same number of lines."""
    slices: int = Field(3, ge=1, le=MAX_TRAINING_SLICES)
    """How many slices of each series to design on, evenly spread."""

    @model_validator(mode="after")
    def _series_are_distinct(self) -> Self:
        if len(set(self.series)) < len(self.series):
            raise ValueError("a series is named twice")
        return self


class Design(Reply):
    height: int
    lines: list[int]
    """In the order chosen, so that any beginning of the list is a design too."""
    slices: list[list[int]]
    """Those that it was made on, for each series."""


class DesignInfo(JobInfo):
    """Once it has finished, `result` is a `Design`."""

    created_at: datetime
    request: DesignRequest

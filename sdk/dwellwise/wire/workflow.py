"""From a new sample to a reviewed run: uploads, paint, the audit, changes and the overview."""

from datetime import datetime
from typing import Literal, Self

from pydantic import Field, model_validator

from dwellwise.wire.base import Name, Rectangle, Reply, Request
from dwellwise.wire.sessions import SessionInfo
from dwellwise.wire.specimens import SpecimenInfo
from dwellwise.wire.targeted import Region

UNPAINTED, TARGET_PAINT, BACKGROUND_PAINT = 0, 1, 2

MAX_REFERENCE_SLICES = 100

Verdict = Literal["miss", "clear"]
SortKey = Literal["created_at", "name", "state", "slices_done", "saved_s"]


class ReferenceRequest(Request):
    name: Name | None = None
    """Left out: the session's."""
    slices: list[int] | None = Field(
        None, min_length=1, max_length=MAX_REFERENCE_SLICES, fail_fast=True
    )
    """Left out: every finished slice."""


class Upload(Reply):
    specimen: SpecimenInfo
    slices: list[int]
    """The specimen's slices that the file went to."""
    notes: list[str]
    """What a user should know of how the file was read."""


class SpecimenSlice(Reply):
    slice: int
    source: str | None
    """The name of the image's file, or as `slice_07` the session's slice that it was."""
    has_mask: bool
    target_pixels: int
    background_pixels: int
    """Both count paint alone."""
    low: float
    high: float
    """The image's least and greatest value."""


class MarkRequest(Request):
    verdict: Verdict
    """`miss`: the tile holds a target. `clear`: it is all background."""
    paint: str | None = None
    """For a miss, base64 of one byte for each of the tile's pixels: 1 target, 2 background, 0
    unknown. Left out: the target is what the scorer saw there, or else the tile's middle."""

    @model_validator(mode="after")
    def _only_a_miss_is_painted(self) -> Self:
        if self.paint is not None and self.verdict != "miss":
            raise ValueError("only a miss takes paint")
        return self


class Mark(Reply):
    verdict: Verdict
    at: datetime
    target_pixels: int
    background_pixels: int
    specimen_id: str | None
    """Every later training on this specimen learns from the mark. Null if the session's scorer has
    no specimen here: then name the session in a training's `sessions`."""


class AuditTile(Rectangle):
    """A patch that the survey wrote off, and that got the full dose by lot."""

    slice: int
    number: int
    """Counts from 0 within the slice."""
    expected_target_pixels: float
    """What the scorer saw in it at the full dose."""
    suspect: bool
    """Whether that is enough to count as a find."""
    mark: Mark | None = None


class AuditPage(Reply):
    tiles: list[AuditTile]
    next_slice: int | None
    """The `start` of the next page; null after the last finished slice."""


class ChangeRequest(Request):
    scorer: Name | None = None
    always: list[Region] | None = Field(None, max_length=1000, fail_fast=True)
    """Replaces the regions that get the full dose; `[]` leaves none."""

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if self.scorer is None and self.always is None:
            raise ValueError("give a scorer, always, or both")
        return self


class Overview(Reply):
    sessions: list[SessionInfo]
    total: int
    """Like the hours, over every session that matches, on any page."""
    hours_saved: float
    simulated_hours_saved: float
    """The part of `hours_saved` that no real instrument gained."""


class CurvePoint(Rectangle):
    id: int
    """The question's."""
    k: int
    scans: int
    gain: float | None
    score: float | None
    entropy: float | None
    """In bits, once the answer was read."""


class GainCurve(Reply):
    """G(u, k) for one type of question, at the noise that the scorer was trained for."""

    k: int
    scans: int
    u: list[float]
    gain: list[float]
    best_u: float
    best_gain: float


class Triangle(Reply):
    top: int
    bottom: int
    """The strip's rows."""
    edges: list[int]
    """Block i covers the columns [edges[i], edges[i + 1])."""
    mass: list[list[float]]
    """[i][j]: the probability that a target starts in block i and ends in block j."""
    absent: float
    """The probability that the strip holds no target."""


class IntervalCurves(Reply):
    faithful: bool
    tiles: int
    strips: int
    questions: list[CurvePoint]
    gains: list[GainCurve]
    triangle: Triangle | None
    """Null until an answer has been read."""

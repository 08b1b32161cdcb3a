"""Settings of the `targeted` policy, and what it reports."""

from enum import IntEnum
from typing import Self

from pydantic import Field, model_validator

from dwellwise.wire.base import MAX_FRAME_SIDE, Reply, Request, Scans, Side


class Region(Request):
    """Rows [top, bottom) and columns [a, b) of every slice."""

    top: int = Field(ge=0, lt=MAX_FRAME_SIDE)
    bottom: Side
    a: int = Field(ge=0, lt=MAX_FRAME_SIDE)
    b: Side

    @model_validator(mode="after")
    def _holds_pixels(self) -> Self:
        if self.top >= self.bottom or self.a >= self.b:
            raise ValueError("a region needs top < bottom and a < b")
        return self


class TargetedOptions(Request):
    background_scans: Scans = 1
    """The least dose that any pixel gets."""
    margin_px: int = Field(0, ge=0, le=256)
    """Pixels this near to a target get the target's dose."""
    miss_rate: float = Field(0.03, gt=0, le=0.5)
    """The tolerated share of target pixels that get under half the full dose."""
    always: list[Region] = Field([], max_length=1000, fail_fast=True)
    """Regions that get the full dose."""
    never: list[Region] = Field([], max_length=100, fail_fast=True)
    """Regions that the beam stays off."""
    time_budget_h: float | None = Field(None, gt=0, le=1e6)
    """Instrument hours for the whole run, cutting included. Dose is lowered to fit."""
    trial: bool = False
    """Give every pixel the full dose, and record what would have been skipped."""
    full_slice_every: int | None = Field(None, ge=1)
    """Give slices 0, N, 2N, ... the full dose everywhere."""


class Doubt(IntEnum):
    """The values of a slice's `doubt` layer."""

    UNJUDGED = 0
    FAMILIAR = 1
    FEATURELESS = 2
    """Such as empty resin. It gets the least dose."""
    CHANGED = 3
    """Suddenly brighter or darker, with its tissue still to be seen. The audit favours it."""
    UNFAMILIAR = 4
    """Unlike the scorer's training slices. This and the next two get the full dose."""
    COVERED = 5
    """Saturated, or hidden by something such as debris."""
    VANISHED = 6
    """It held a target on the last slice, and the scorer has lost it."""


class MissedShare(Reply):
    """The share of target pixels that got under half the full dose."""

    estimate: float
    low: float
    high: float
    """`low` to `high` is a 95% interval."""
    predicted: float
    """What the scorer itself expects. A scorer that has gone blind expects little."""
    audited_patches: int
    checked: bool = True
    """False while no skipped area has been seen at the full dose: `estimate` then only repeats
    `predicted`, and the truth may be anything."""
    flagged: bool
    """Whether the run has found more misses than it tolerates, now or earlier."""

"""Specimens: uploaded image stacks with optional masks."""

from datetime import datetime
from typing import Self

from pydantic import Field, model_validator

from dwellwise.wire.base import MAX_SLICES, Name, Nanometres, Reply, Request, Side

MAX_SPECIMEN_SLICE_PIXELS = 2**28
MAX_SPECIMEN_SLICE_BYTES = 2**30  # decoded, with all of its colours


class SpecimenRequest(Request):
    name: Name
    slices: int = Field(ge=1, le=MAX_SLICES)
    height: Side
    width: Side
    pixel_size_nm: Nanometres | None = None

    @model_validator(mode="after")
    def _fits_in_memory(self) -> Self:
        if self.height * self.width > MAX_SPECIMEN_SLICE_PIXELS:
            raise ValueError(f"a slice may hold at most {MAX_SPECIMEN_SLICE_PIXELS} pixels")
        return self


class SpecimenInfo(Reply):
    id: str
    name: str
    owner: str
    group: str
    created_at: datetime
    slices: int
    height: int
    width: int
    pixel_size_nm: float | None
    images: int
    """How many slices' images have arrived."""
    masks: int
    """How many slices have a mask or paint."""
    marks: int = 0
    """How many marked audit tiles a training on it also learns from."""

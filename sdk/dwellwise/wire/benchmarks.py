"""The 2013 paper's experiments, on a labelled stack."""

from pydantic import Field

from dwellwise.wire.base import MAX_SLICES, Name, Nanometres, Request


class BenchmarkSettings(Request):
    svm: Name | None = None
    """A trained scorer of this kind. Rows that lack their scorer are left out."""
    neural: Name | None = None
    only: list[Name] = Field([], max_length=100, fail_fast=True)
    """Run only the rows whose name holds one of these texts."""
    slow_slices: int = Field(5, ge=1, le=MAX_SLICES)
    """For the faithful rows."""
    overhead_ms: float = Field(1.0, ge=0, le=1e7)
    """Of a command."""
    slice_thickness_nm: Nanometres | None = None
    seed: int = Field(0, ge=0, lt=2**63)


class BenchmarkRequest(BenchmarkSettings):
    specimen: Name
    """The id of a specimen with a mask for every slice."""

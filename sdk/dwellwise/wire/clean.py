"""The clean view: a session's posterior mean and standard deviation."""

from typing import Annotated, Literal

from pydantic import Field

from dwellwise.wire.base import MAX_SLICES, Reply, Request
from dwellwise.wire.scorers import JobInfo

NOT_MEASURED = "reconstruction, not measured"


class CleanRequest(Request):
    slices: list[Annotated[int, Field(ge=0, lt=MAX_SLICES)]] | None = Field(
        None, min_length=1, max_length=MAX_SLICES, fail_fast=True
    )
    """Finished ones. Left out: all that are finished now."""


class CleanInfo(Reply):
    kind: Literal["reconstruction"] = "reconstruction"
    slices: list[int]
    """Those that have a clean view. Each is finished, so its answers can no longer change."""
    job: JobInfo | None
    """The latest one."""

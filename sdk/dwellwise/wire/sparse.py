"""Settings of the `sparse` policy."""

from pydantic import Field

from dwellwise.wire.base import Request


class SparseOptions(Request):
    scanned_share: float = Field(0.25, ge=0.05, le=0.9)
    """Of the pixels. Each of them gets `full_scans`, and the rest none."""
    adaptive: bool = True
    """Choose the pixels by information gain where that pays. False: always a regular lattice."""

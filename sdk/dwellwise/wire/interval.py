"""Settings of the `interval` policy. The defaults are the paper's."""

from pydantic import Field, field_validator

from dwellwise.wire.base import Request, Scans

PAPER_SCANS = [4, 20, 40, 60]
PAPER_COST_WEIGHT = 4.5e-4  # printed as 4.5 × 10⁴, which would outweigh any information


class IntervalOptions(Request):
    faithful: bool = False
    """Run Algorithm 1 as printed. It may leave pixels unscanned, and targets short of dose."""
    strip_px: int = Field(30, ge=10, le=512)
    """A strip's height. Like `block_px`, it is rounded to the instrument's alignment."""
    block_px: int = Field(30, ge=10, le=512)
    question_scans: list[Scans] = Field(PAPER_SCANS, min_length=1, max_length=16, fail_fast=True)
    """W(k) for k = 1, 2, ..., rising."""
    cost_weight: float = Field(PAPER_COST_WEIGHT, ge=0, le=1e6)
    """λ, in bits a scan."""
    questions_per_strip: int = Field(80, ge=1, le=10_000)
    """N. Without `faithful`, the most rounds: a strip stops once no question gains anything."""
    absent_prior: float = Field(0.5, gt=0, lt=1)
    """With `faithful`, the first strip's probability of holding no target."""

    @field_validator("question_scans")
    @classmethod
    def _rise(cls, scans: list[int]) -> list[int]:
        if scans != sorted(set(scans)):
            raise ValueError("each type needs more scans than the one before it")
        return scans

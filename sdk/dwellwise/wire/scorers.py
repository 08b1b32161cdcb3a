"""Scorers, and the jobs that train them."""

from datetime import datetime
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from dwellwise.wire.base import Name, Reply, Request
from dwellwise.wire.instruments import Noise

ScorerKind = Literal["neural", "svm"]
JobState = Literal["queued", "running", "finished", "failed", "cancelled"]


class ScorerRequest(Request):
    name: Name
    """Training under a name in use adds a version; sessions keep the one that they began with."""
    specimen: Name
    """The id of an uploaded specimen with masks or paint."""
    kind: ScorerKind = "neural"
    target_labels: list[int] | None = Field(None, min_length=1, max_length=1000, fail_fast=True)
    """The mask values that are targets. Left out: all but 0 and the background labels."""
    background_labels: list[int] | None = Field(None, min_length=1, max_length=1000, fail_fast=True)
    """For painted strokes: the values that are background. Any other pixel is then unknown."""
    sessions: list[Name] = Field([], max_length=100, fail_fast=True)
    """The ids of sessions whose marked audit tiles are learnt too, besides the specimen's own."""
    noise: Noise | None = None
    """The instrument's noise, in the specimen's units. Left out: the paper's."""
    effort: float = Field(1.0, ge=0.001, le=20)
    """Scales the neural scorer's training steps."""

    @model_validator(mode="after")
    def _labels_are_distinct(self) -> Self:
        if both := set(self.target_labels or ()) & set(self.background_labels or ()):
            raise ValueError(f"labels {sorted(both)} are both target and background")
        return self


class JobInfo(Reply):
    id: str
    kind: str
    owner: str
    group: str
    created_at: datetime
    state: JobState
    progress: float
    """From 0 to 1."""
    error: str | None
    """Why it failed, or why its last attempt was interrupted."""
    attempt: int = 0
    """How often it has been begun."""
    session_id: str | None = None
    result: dict[str, Any] | None = None
    """What a finished job found. Its fields depend on the kind."""


class ScorerInfo(Reply):
    id: str
    name: str
    kind: ScorerKind
    owner: str
    group: str
    created_at: datetime
    pixel_size_nm: float | None
    settings: dict[str, Any]
    """The request that trained it. Sent again, it trains a new version on the latest labels."""
    job: JobInfo
    """The scorer can be used once this has finished."""
    summary: dict[str, Any]
    """What training measured on held-out labels, and its `warnings`."""

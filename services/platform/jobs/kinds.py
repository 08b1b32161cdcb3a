"""What the queue knows of a kind of job. The app lists the kinds."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal

from models.jobs import JobRow
from services.core.progress import Progress
from services.platform.storage.store import Store

type Job = JobRow
type Work = Callable[[Store, Job, Progress], dict[str, Any] | None]
"""Returns the job's result, as JSON. It must be safe to run again."""

type Lane = Literal["long", "short"]
"""Each has slots of its own, so that an export never waits for a training."""


@dataclass(frozen=True)
class JobKind:
    work: Work
    """A function at a module's top level, so that the job's own process can import it."""
    lane: Lane
    kept: timedelta | None = None
    """How long after its end a job is deleted with its file. Left out: it stays."""


type JobKinds = Mapping[str, JobKind]

"""What a server or a worker has for running jobs."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from services.platform.jobs.kinds import Lane

SLOTS: dict[Lane, int] = {"long": 1, "short": 2}


@dataclass(frozen=True)
class Cluster:
    address: str
    """The scheduler's `host:port`."""
    secret: str = field(repr=False)


@dataclass(frozen=True)
class Capacity:
    slots: Mapping[Lane, int] = field(default_factory=SLOTS.copy)
    """How many jobs this process runs at once. A server with a cluster runs none."""
    cluster: Cluster | None = None

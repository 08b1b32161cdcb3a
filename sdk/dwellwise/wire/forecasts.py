"""What a session is expected to take."""

from dwellwise.wire.base import Reply


class Forecast(Reply):
    hours: float
    """Beam time, command overhead and cutting."""
    uniform_hours: float
    """The same at the full dose everywhere."""
    speedup: float
    """`uniform_hours` over `hours`."""
    mean_scans: float
    miss_rate: float
    """The share of target pixels that get under half the full dose."""
    disk_gb: float
    warnings: list[str]

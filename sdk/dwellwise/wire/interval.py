"""Settings of the `interval` policy."""

from dwellwise.wire.base import Request


class IntervalOptions(Request):
    pass

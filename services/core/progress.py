"""How long work tells of its progress."""

from collections.abc import Callable

type Progress = Callable[[float], object]
"""Takes the share that is done, from 0 to 1."""


def part_of(progress: Progress, index: int, parts: int) -> Progress:
    """For one of several equal parts of the work."""
    return lambda share: progress((index + share) / parts)

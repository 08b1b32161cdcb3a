"""What every kind of scorer takes and offers."""

from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from dwellwise.wire.instruments import Noise
from services.core.arrays import Arrays
from services.core.progress import Progress

TARGET, BACKGROUND, UNKNOWN = 1, 0, -1


@dataclass(frozen=True)
class TrainingSet:
    images: list[np.ndarray]
    """Well-scanned slices or sectors of them, as float32 in detector units."""
    labels: list[np.ndarray]
    """Int8 `TARGET`, `BACKGROUND` or `UNKNOWN` per pixel. The set holds some of the first two."""
    noise: Noise
    effort: float = 1.0
    marks: int = 0
    """The last so many images surround marked audit patches. They teach, but are no fair sample."""
    start: Arrays | None = None
    """A stored neural scorer, whose first network the new ones begin as."""


class Scorer(Protocol):
    kind: ClassVar[str]

    @classmethod
    def train(cls, data: TrainingSet, progress: Progress) -> Self: ...

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self: ...

    def to_arrays(self) -> Arrays: ...

    def summary(self) -> dict[str, Any]:
        """What training measured, as JSON, with a list of `warnings`."""

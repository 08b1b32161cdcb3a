"""The tissue that a forecast rehearses on, and its labels."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from dwellwise import npy
from dwellwise.wire.specimens import SpecimenInfo
from services.core.errors import NotFoundError
from services.core.geometry import Rect
from services.numerics.scorers.base import TARGET, UNKNOWN
from services.simulators.tissue import SyntheticTissue
from services.specimens.labels import classify, from_paint
from services.specimens.paint import Paintings
from services.specimens.stacks import Specimens


class Face(NamedTuple):
    """A part of one slice."""

    grey: np.ndarray
    targets: np.ndarray
    """The pixels that are labelled as targets. The policy never sees them."""


class Sample(Protocol):
    @property
    def title(self) -> str: ...

    @property
    def shape(self) -> tuple[int, int, int]:
        """Slices, rows and columns."""

    def face(self, slice: int, rect: Rect) -> Face: ...


class SyntheticSample:
    title = "the synthetic tissue"

    def __init__(self, seed: int, shape: tuple[int, int, int]) -> None:
        self._tissue, self.shape = SyntheticTissue(seed), shape

    def face(self, slice: int, rect: Rect) -> Face:
        return Face(self._tissue.window(slice, rect), self._tissue.targets(slice, rect))


@dataclass(frozen=True)
class SpecimenSample:
    specimens: Specimens
    paintings: Paintings
    info: SpecimenInfo
    slices: int
    """How many of its first slices to draw on."""
    target_labels: list[int] | None
    background_labels: list[int] | None

    @property
    def title(self) -> str:
        return f"the specimen “{self.info.name}”"

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.slices, self.info.height, self.info.width

    def face(self, slice: int, rect: Rect) -> Face:
        id = self.info.id
        grey = self.specimens.images(id)[slice][rect.area].copy()
        labels = from_paint(self.paintings.read(id, slice, rect))
        try:
            mask = npy.loads(self.specimens.get(id, "mask", slice))[rect.area]
        except NotFoundError:
            return Face(grey, labels == TARGET)
        masked = classify(mask, self.target_labels, self.background_labels)
        return Face(grey, np.where(labels == UNKNOWN, masked, labels) == TARGET)

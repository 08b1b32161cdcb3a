"""What a writer needs of a run, and how it is read in pieces of bounded size."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np

from dwellwise.wire.clean import NOT_MEASURED
from dwellwise.wire.sessions import ENDED, SCORED_POLICIES, SessionInfo, SessionSettings
from services.core.errors import ConflictError, InvalidError
from services.core.geometry import Rect
from services.core.progress import Progress
from services.core.stored import as_stored

Layer = Literal["image", "scans", "posterior", "planned", "clean", "clean_sd"]

DTYPES: dict[Layer, type] = {
    "image": np.float32,
    "scans": np.int32,
    "posterior": np.float32,
    "planned": np.int32,
    "clean": np.float32,
    "clean_sd": np.float32,
}
CLEAN: tuple[Layer, ...] = ("clean", "clean_sd")
COUNTS: tuple[Layer, ...] = ("scans", "planned")
BAND_PIXELS = 2**24
BAND_STEP = 512  # rows; every chunk, tile and pyramid factor of the writers divides it


@dataclass(frozen=True)
class Run:
    name: str
    shape: tuple[int, int, int]
    """Slices, rows and columns."""
    voxel_nm: tuple[float | None, float | None, float | None]
    """Along the same axes. A side that nobody declared is None, and is written as unknown."""
    layers: tuple[Layer, ...]
    record: dict[str, Any]
    """The session's settings and state, as JSON."""


def run_of(
    info: SessionInfo,
    has_answers: Callable[[int], bool],
    clean_slices: Callable[[], Sequence[int]],
) -> Run:
    """The slices that can no longer change. `has_answers` takes a slice."""
    if info.kind != "image":
        raise InvalidError(f"session {info.id} is of kind {info.kind!r}, and has no slices")
    stopped_early = info.state in ENDED and info.slices_done < info.slices
    cut_short = stopped_early and has_answers(info.slices_done)
    if not (slices := info.slices_done + cut_short):
        raise ConflictError(f"session {info.id} is {info.state}, and has no slice to export")
    settings = as_stored(SessionSettings, info.settings).applied()
    instrument = settings["instrument"]
    pixel_nm = instrument["pixel_size_nm"]
    layers: tuple[Layer, ...] = ("image", "scans")
    if settings["policy"] in SCORED_POLICIES:
        layers += ("posterior",)
    if settings.get("trial"):
        layers += ("planned",)
    reconstructed = [each for each in clean_slices() if each < slices]
    return Run(
        name=info.name or info.id,
        shape=(slices, instrument["height"], instrument["width"]),
        voxel_nm=(settings["slice_thickness_nm"], pixel_nm, pixel_nm),
        layers=layers + CLEAN if reconstructed else layers,
        record=info.model_dump(mode="json")
        | {"settings": settings}
        | {"last_slice_is_partial": cut_short, "reconstructed_slices": reconstructed},
    )


def title(layer: Layer) -> str:
    """What a viewer shows as the layer's name."""
    return f"{layer} ({NOT_MEASURED})" if layer in CLEAN else layer


class Source(Protocol):
    @property
    def run(self) -> Run: ...

    def read(self, layer: Layer, slice: int, window: Rect) -> np.ndarray: ...


class Bands:
    """A source's layers in full-width bands, from the first slice's top to the last's bottom."""

    def __init__(self, source: Source, progress: Progress) -> None:
        self.run, self._source, self._progress = source.run, source, progress
        self._rows_done = 0

    def of(self, layer: Layer) -> Iterator[tuple[int, int, np.ndarray]]:
        """Each band's slice, top row and values."""
        slices, height, width = self.run.shape
        rows = max(BAND_PIXELS // width // BAND_STEP, 1) * BAND_STEP
        for index in range(slices):
            is_absent = layer in CLEAN and index not in self.run.record["reconstructed_slices"]
            for top in range(0, height, rows):
                window = Rect(top, min(top + rows, height), 0, width)
                if is_absent:
                    yield index, top, np.full(window.shape, np.nan, np.float32)
                else:
                    yield index, top, self._source.read(layer, index, window)
                self._rows_done += window.shape[0]
                self._progress(self._rows_done / (len(self.run.layers) * slices * height))

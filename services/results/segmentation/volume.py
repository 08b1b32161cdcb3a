"""Segments a session's slices, through the client."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from dwellwise import Session
from dwellwise.wire.sessions import SessionSettings
from services.core.errors import InvalidError
from services.core.geometry import Rect, bin_mean, split_frame, unbin
from services.core.progress import Progress
from services.core.stored import as_stored
from services.results.segmentation.field import regularise

EVIDENCE_PX = 2  # the side of the cells in which the server gives its evidence
MOST_VOXELS = 2**27  # about 2 GB while they are regularised
SMALLEST_OBJECT_PX = 200


@dataclass(frozen=True)
class Segmentation:
    labels: np.ndarray
    """[slice, row, column] in cells: 0 for background, and from 1 for objects."""
    cell: int
    slices: range
    settings: SessionSettings

    def plane(self, slice: int) -> np.ndarray:
        """The labels of one of the session's slices, at full resolution."""
        frame = self.settings.instrument.height, self.settings.instrument.width
        return unbin(self.labels[self.slices.index(slice)], self.cell, frame)


def segment(
    session: Session,
    scorer: str | None = None,
    first: int = 0,
    last: int | None = None,
    cell: int = EVIDENCE_PX,
    smallest_px: int = SMALLEST_OBJECT_PX,
    on_progress: Progress = lambda _: None,
) -> Segmentation:
    """Slices `first` to `last`, both included; by default all that are finished."""
    info = session.info()
    slices = range(first, info.slices_done if last is None else last + 1)
    if not slices or slices.start < 0 or slices.stop > info.slices_done:
        raise InvalidError(f"choose among the session's {info.slices_done} finished slices, from 0")
    if cell < EVIDENCE_PX or cell % EVIDENCE_PX:
        raise InvalidError(f"a cell's side is a multiple of {EVIDENCE_PX} pixels, not {cell}")
    settings = as_stored(SessionSettings, info.settings)
    instrument = settings.instrument
    shape = len(slices), -(-instrument.height // cell), -(-instrument.width // cell)
    if math.prod(shape) > MOST_VOXELS:
        raise InvalidError(
            f"that is {math.prod(shape)} cells, over the limit of {MOST_VOXELS}; "
            "take fewer slices or larger cells"
        )
    log_odds = np.empty(shape, np.float32)
    for plane, slice in zip(log_odds, slices, strict=True):
        for sector in split_frame(instrument.height, instrument.width, cell):
            path = f"{session.path}/slices/{slice}/evidence"
            read = session.connection.get_array(path, scorer=scorer, **sector._asdict())
            read = bin_mean(read, cell // EVIDENCE_PX)
            plane[Rect.whole(read.shape).moved(sector.top // cell, sector.a // cell).area] = read
        on_progress((slice - first + 1) / len(slices))
    thickness, pixel = settings.slice_thickness_nm, instrument.pixel_size_nm
    depth_px = thickness / pixel if thickness and pixel else 1.0
    labels, _ = ndimage.label(regularise(log_odds, depth_px / cell))
    is_kept = np.bincount(labels.ravel()) * cell**2 >= smallest_px
    is_kept[0] = False
    numbers = (is_kept.cumsum() * is_kept).astype(np.uint32)
    return Segmentation(numbers[labels], cell, slices, settings)

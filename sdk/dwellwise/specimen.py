"""A handle on one specimen: its images, its paint, and a scorer's prediction on it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dwellwise.connection import Connection, DwellwiseError
from dwellwise.wire.specimens import SpecimenInfo
from dwellwise.wire.workflow import BACKGROUND_PAINT, TARGET_PAINT, UNPAINTED, SpecimenSlice, Upload


def paint_bytes(paint: np.ndarray) -> bytes:
    """Checked here, because the cast to bytes would turn 257 or 1.5 into a target."""
    paint = np.asarray(paint)
    if paint.ndim != 2 or not np.isin(paint, (UNPAINTED, TARGET_PAINT, BACKGROUND_PAINT)).all():
        raise DwellwiseError("paint is a 2D array of 1 (target), 2 (background) and 0 (unknown)")
    return paint.astype(np.uint8).tobytes()


class Specimen:
    def __init__(self, connection: Connection, id: str) -> None:
        self.connection = connection
        self.id = id
        self.path = f"/specimens/{id}"

    def info(self) -> SpecimenInfo:
        return SpecimenInfo.model_validate(self.connection.get(self.path))

    def slices(self) -> list[SpecimenSlice]:
        found: list[SpecimenSlice] = []
        while page := self.connection.get(f"{self.path}/slices", offset=len(found)):
            found += map(SpecimenSlice.model_validate, page)
        return found

    def image(self, slice: int) -> np.ndarray:
        return self.connection.get_array(f"{self.path}/slices/{slice}/image")

    def add_file(self, file: Path | str, data_bar: int | None = None) -> Upload:
        """Add an image file's slices after the last."""
        reply = self.connection.post_file(f"{self.path}/files", Path(file), data_bar=data_bar)
        return Upload.model_validate(reply)

    def upload_masks(
        self,
        file: Path | str,
        slice: int | None = None,
        target: Sequence[int] | None = None,
        background: Sequence[int] | None = None,
    ) -> Upload:
        """Replace the paint from `slice` on with a mask file's. Left out, the file's name decides.

        By default 0 is background, and every other value a target.
        """
        options = {"slice": slice, "target": target, "background": background}
        reply = self.connection.post_file(f"{self.path}/masks", Path(file), **options)
        return Upload.model_validate(reply)

    def paint(self, slice: int, **window: int) -> np.ndarray:
        """1 is a target, 2 background and 0 unknown. Takes `top`, `bottom`, `a`, `b` and `step`."""
        return self.connection.get_array(f"{self.path}/paint/{slice}", format="npy", **window)

    def set_paint(self, slice: int, paint: np.ndarray, top: int = 0, a: int = 0) -> None:
        """Replace the part of the slice's paint that has its corner at row `top` and column `a`."""
        body, (height, width) = paint_bytes(paint), np.shape(paint)
        window = {"top": top, "bottom": top + height, "a": a, "b": a + width}
        self.connection.request("PUT", f"{self.path}/paint/{slice}", content=body, params=window)

    def prediction(self, slice: int, scorer: str, **window: int) -> np.ndarray:
        """Each pixel's probability of being a target. The window is as for `paint`."""
        path = f"{self.path}/prediction/{slice}"
        return self.connection.get_array(path, scorer=scorer, format="npy", **window)

    def delete(self) -> None:
        self.connection.request("DELETE", self.path)

"""A file or a folder as a sequence of 2D slices, each decoded when it is asked for."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from services.core.errors import InvalidError
from services.files import colour
from services.files.formats import read_planes
from services.files.names import list_files, require_distinct, split_masks
from services.files.planes import SAME_SIZE, Plane, Raw, blaming, size_of

UNKNOWN_BAR = "it does not say if it has a data bar; leave one out with --data-bar ROWS"


class Stack(Sequence[np.ndarray]):
    """The top `height` rows of each plane, as grey levels or as labels."""

    def __init__(
        self,
        path: Path,
        planes: Sequence[Plane],
        height: int,
        convert: Callable[[Raw, colour.Note], np.ndarray],
    ) -> None:
        self.path, self.planes, self._convert = path, planes, convert
        self.height, self.width = height, planes[0].shape[1]
        self.notes: list[str] = []
        """What a user should know of how the files were read. Decoding a slice may add to it."""
        for plane in planes:
            for text in plane.header.notes:
                self.note(text)
        self.pixel_size_nm = self._common_pixel_size()

    def __len__(self) -> int:
        return len(self.planes)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        plane = self.planes[index]
        with blaming(plane.file):
            raw = plane.decode()
            values = self._convert(raw._replace(pixels=raw.pixels[: self.height]), self.note)
        return np.ascontiguousarray(values, values.dtype.newbyteorder("="))

    def note(self, text: str) -> None:
        if (line := f"{self.path}: {text}") not in self.notes:
            self.notes.append(line)

    def _common_pixel_size(self) -> float | None:
        first = self.planes[0]
        for plane in self.planes:
            sizes = first.header.pixel_size_nm or 0, plane.header.pixel_size_nm or 0
            if not math.isclose(*sizes, rel_tol=SAME_SIZE):
                one, other = (f"{size:g} nm" if size else "none" for size in sizes)
                self.note(
                    f"the pixel size is unknown, because {first.file.name} gives {one} "
                    f"and {plane.file.name} gives {other}"
                )
                return None
        return first.header.pixel_size_nm


def open_stack(path: Path | str, data_bar: int | None = None) -> Stack:
    """Grey slices, less the bottom `data_bar` rows: by default, those that the file names."""
    path = Path(path)
    files = list_files(path)
    images, masks = split_masks(files)
    stack = grey_stack(path, planes_of(images or masks), data_bar)
    if images and masks:
        stack.note(f"{len(masks)} files named as masks are left out, such as {masks[0].name}")
    return stack


def planes_of(files: Sequence[Path]) -> list[Plane]:
    require_distinct(files)
    return [plane for file in files for plane in read_planes(file)]


def grey_stack(path: Path, planes: Sequence[Plane], data_bar: int | None) -> Stack:
    def frame(plane: Plane) -> tuple[int, int]:
        bar = (plane.header.data_bar or 0) if data_bar is None else data_bar
        if not 0 <= bar < plane.shape[0]:
            raise InvalidError(f"{plane.file} has {plane.shape[0]} rows, so no data bar of {bar}")
        return plane.shape[0] - bar, plane.shape[1]

    first = planes[0]
    for plane in planes:
        if frame(plane) != frame(first):
            raise InvalidError(
                f"{plane.file} holds a slice of {size_of(frame(plane))}, but {first.file.name} "
                f"begins with one of {size_of(frame(first))}; a stack's slices have one size"
            )
        if plane.dtype.name != first.dtype.name:
            raise InvalidError(
                f"{plane.file} holds {plane.dtype.name}, but {first.file.name} begins with "
                f"{first.dtype.name}, so their grey levels cannot be compared"
            )
    stack = Stack(path, planes, frame(first)[0], colour.grey_levels)
    if data_bar is None and first.header.data_bar is None:
        stack.note(UNKNOWN_BAR)
    return stack

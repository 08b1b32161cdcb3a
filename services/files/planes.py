"""What every format's reader gives: a file's 2D planes, described but not yet decoded."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dwellwise.wire.base import MAX_FRAME_SIDE, MAX_SLICES
from dwellwise.wire.specimens import MAX_SPECIMEN_SLICE_BYTES, MAX_SPECIMEN_SLICE_PIXELS
from services.core.errors import InvalidError

MOST_SAMPLES = 4  # red, green, blue and alpha
SAME_SIZE = 0.01  # pixel sizes this close differ only by their rounding


class Raw(NamedTuple):
    """A decoded plane: rows, columns and, where there are several, samples."""

    pixels: np.ndarray
    palette: np.ndarray | None = None
    """8-bit red, green and blue for each index."""
    transparent: tuple[int, ...] = ()
    """Indices into the palette."""
    white_is_zero: bool = False
    lossy: bool = False


@dataclass(frozen=True)
class Header:
    """What a file says about how it was scanned."""

    pixel_size_nm: float | None = None
    data_bar: int | None = 0
    """Rows at the bottom. None: there may be a bar, and the file does not say how tall."""
    dwell_ns: float | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Plane:
    file: Path
    shape: tuple[int, int]
    dtype: np.dtype[Any]
    decode: Callable[[], Raw]
    header: Header = Header()
    samples: int = 1
    """How many numbers its decoder holds for each pixel."""

    def __post_init__(self) -> None:
        require_sane(self.shape, self.samples * self.dtype.itemsize, "a slice")
        if self.dtype.kind not in "biuf":
            raise InvalidError(f"it holds {self.dtype} values, where grey levels are real numbers")


@contextmanager
def blaming(file: Path) -> Iterator[None]:
    """Put the file's name on any refusal, and on whatever its decoder raises."""
    try:
        yield
    except InvalidError as error:
        raise InvalidError(f"{file}: {error}") from error
    except Exception as error:  # each codec has its own kinds for damaged input
        raise InvalidError(f"{file} cannot be read: {error or type(error).__name__}") from error


def size_of(shape: Sequence[int]) -> str:
    return f"{shape[1]} × {shape[0]}"


def require_sane(shape: Sequence[int], pixel_bytes: int, what: str) -> None:
    """Refuse on the header's word, before any memory is taken."""
    if min(shape) < 1:
        raise InvalidError(f"{what} is empty")
    if max(shape) > MAX_FRAME_SIDE or math.prod(shape) > MAX_SPECIMEN_SLICE_PIXELS:
        raise InvalidError(
            f"{what} of {' × '.join(map(str, shape[::-1]))} is too large: the limits are "
            f"{MAX_FRAME_SIDE} pixels a side and {MAX_SPECIMEN_SLICE_PIXELS} in all"
        )
    if (size := math.prod(shape) * pixel_bytes) > MAX_SPECIMEN_SLICE_BYTES:
        raise InvalidError(
            f"{what} would decode to {size >> 20} MiB, and the limit is "
            f"{MAX_SPECIMEN_SLICE_BYTES >> 20} MiB; save it as grey, with at most 32 bits a pixel"
        )


def slice_axis_notes(lengths: Sequence[tuple[str, int]]) -> tuple[str, ...]:
    """Check that the axes beyond a plane's, by their one-letter names, make one run of slices."""
    long = [(name.upper(), length) for name, length in lengths if length != 1]
    if len(long) > 1:
        axes = " and ".join(f"{name} = {length}" for name, length in long)
        raise InvalidError(
            f"it runs along several axes ({axes}), so its slices are ambiguous; "
            "save one channel and one time point"
        )
    name, length = long[0] if long else ("Z", 1)
    if not 1 <= length <= MAX_SLICES:
        raise InvalidError(f"it has {length} slices, where 1 to {MAX_SLICES} are possible")
    return (f"its {length} channels are read as slices",) if name == "C" else ()


def planes_of_array(
    file: Path,
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    read: Callable[[tuple[int, ...]], Raw],
    header: Header,
) -> list[Plane]:
    """One plane for each index into all but the last two axes."""
    return [
        Plane(file, (shape[-2], shape[-1]), dtype, partial(read, index), header)
        for index in np.ndindex(shape[:-2])
    ]


def sized(x_nm: float | None, y_nm: float | None, *notes: str) -> Header:
    """The header of a file that gives these sides for a pixel."""
    if not x_nm or not 0 < x_nm < math.inf:
        return Header(notes=notes)
    if y_nm and not math.isclose(x_nm, y_nm, rel_tol=SAME_SIZE):
        uneven = f"its pixels are not square ({x_nm:g} × {y_nm:g} nm), so they have no one size"
        return Header(notes=(*notes, uneven))
    # No format keeps more than seven digits; the rest is left over from changing units.
    return Header(float(f"{x_nm:.7g}"), notes=notes)

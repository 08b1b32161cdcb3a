"""One reader a format. Each gives slices whose rows are phase-encode lines, and says how."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import nibabel
import numpy as np
from numpy.lib.format import open_memmap

from dwellwise.wire.kspace import MAX_MATRIX, MIN_MATRIX, Reading
from services.core.errors import InvalidError
from services.files import open_stack
from services.files.bart import read_cfl
from services.files.planes import MOST_SAMPLES

MOST_VALUES = 2**28  # of a volume that is read whole, such as 1024 × 1024 × 256


class Planes(NamedTuple):
    planes: Sequence[np.ndarray] | np.ndarray
    notes: list[str]
    depth: int = 1
    """Over 1 where that many planes in a row, if they are k-space, are encoded together in 3D."""


def require_matrix(shape: Sequence[int]) -> None:
    if not MIN_MATRIX <= min(shape) <= max(shape) <= MAX_MATRIX:
        raise InvalidError(
            f"its slices are {shape[0]} by {shape[1]}, and each side must be from {MIN_MATRIX} "
            f"to {MAX_MATRIX}"
        )


def require_room(shape: Sequence[int]) -> None:
    if np.prod(shape, dtype=float) > MOST_VALUES:
        raise InvalidError(f"a volume of shape {tuple(shape)} has over {MOST_VALUES} values")


def _npy(file: Path, reading: Reading) -> Planes:
    stored = open_memmap(file, "r")
    array, shape, axis = stored.squeeze(), stored.shape, reading.slice_axis
    if array.ndim == 2:
        return Planes(array[None], [])
    if array.ndim != 3:
        raise InvalidError(
            f"an array of shape {shape} is neither one slice nor a stack of them; "
            "combine any coils, and keep one echo or time"
        )
    if axis is None and array.dtype.kind == "c":
        raise InvalidError(
            f"a complex array of shape {shape} may be multi-coil data, which cannot be used; "
            "combine the coils, or if these are slices, name their axis with --slice-axis"
        )
    if axis is None and array.shape[2] <= MOST_SAMPLES:
        if array.shape[2] == 2:
            raise InvalidError(
                f"the last axis of shape {shape} may hold real and imaginary parts; save one "
                "complex array, or if these are slices, pass --slice-axis 2"
            )
        return _picture(file, reading)
    if axis is None:
        rows, columns, last = array.shape
        axis = 2 if rows == columns != last or last < min(rows, columns) / 2 else 0
    return Planes(np.moveaxis(array, axis, 0), [_along(array.shape, axis)])


def _nifti(file: Path, reading: Reading) -> Planes:
    image: Any = nibabel.load(file)
    shape, notes = image.shape, []
    if len(shape) < 2:
        raise InvalidError(f"an array of shape {shape} is no image")
    require_room(shape[:3])
    if max(shape[3:], default=1) > 1:
        notes.append(f"only the first volume of its shape {shape} is used")
    first = (slice(None),) * len(shape[:3]) + (0,) * len(shape[3:])
    volume = np.atleast_3d(image.dataobj[first])
    _, phase_axis, axis = image.header.get_dim_info()
    if reading.slice_axis is not None:
        axis = reading.slice_axis
    elif axis is None:
        axis = volume.shape.index(1) if 1 in volume.shape else 2
    planes = np.moveaxis(volume, axis, 0)
    if len(planes) > 1:
        notes.append(_along(volume.shape, axis))
    if phase_axis == max({0, 1, 2} - {axis}):
        notes.append(f"its header puts the phase-encode lines along axis {phase_axis}")
        planes = planes.swapaxes(1, 2)
    return Planes(planes, notes)


def _cfl(file: Path, reading: Reading) -> Planes:
    values = read_cfl(file)
    note = "as in BART, the first dimension is the readout, and lines lie along the second"
    return Planes(values.reshape(-1, *values.shape[2:]), [note], depth=values.shape[1])


def _picture(file: Path, reading: Reading) -> Planes:
    stack = open_stack(file, data_bar=0)
    require_matrix((stack.height, stack.width))
    return Planes(stack, [note.removeprefix(f"{file}: ") for note in stack.notes])


def _along(shape: Sequence[int], axis: int) -> str:
    return f"slices lie along axis {axis} of its shape {tuple(shape)}; --slice-axis picks another"


READERS: dict[str, Callable[[Path, Reading], Planes]] = {
    ".npy": _npy,
    **dict.fromkeys((".nii", ".gz"), _nifti),
    **dict.fromkeys((".cfl", ".hdr"), _cfl),
    **dict.fromkeys((".png", ".tif", ".tiff"), _picture),
}

"""NumPy's .npy, whose axes have no names."""

from pathlib import Path

import numpy as np
from numpy.lib.format import open_memmap

from services.core.errors import InvalidError
from services.files.planes import (
    MOST_SAMPLES,
    Header,
    Plane,
    Raw,
    planes_of_array,
    slice_axis_notes,
)


def read(file: Path) -> list[Plane]:
    array = open_memmap(file, "r")
    shape = array.shape
    if len(shape) < 2:
        raise InvalidError(f"an array of shape {shape} is no image")
    notes: tuple[str, ...] = ()
    if len(shape) > 2 and shape[-1] <= MOST_SAMPLES:
        notes = (f"the last axis of its shape {shape} is read as colour",)
        shape = shape[:-1]
    notes += slice_axis_notes([(f"#{axis}", length) for axis, length in enumerate(shape[:-2])])

    def plane(index: tuple[int, ...]) -> Raw:
        return Raw(np.array(open_memmap(file, "r")[index]))

    return planes_of_array(file, shape, array.dtype, plane, Header(notes=notes))

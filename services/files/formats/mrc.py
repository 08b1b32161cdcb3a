"""MRC, as MRC2014 and IMOD's mrc_format.txt define it. Rows stay in the file's order."""

import warnings
from pathlib import Path
from typing import Any

import mrcfile
import numpy as np
from mrcfile import utils

from services.core.errors import InvalidError
from services.files.planes import Header, Plane, Raw, planes_of_array, sized, slice_axis_notes

IMOD_STAMP = 1146047817
IMOD_FIELDS_AT = 40  # byte 152 of the header, in what MRC2014 calls `extra2`
IMOD_SIGNED_BYTES = 1


def read(file: Path) -> list[Plane]:
    # Permissive, because older microscopes leave out the map id and the machine stamp.
    with (
        warnings.catch_warnings(action="ignore", category=RuntimeWarning),
        mrcfile.open(file, permissive=True, header_only=True) as opened,
    ):
        fields = opened.header
    shape, dtype = utils.data_shape_from_header(fields), _dtype(fields)
    start = fields.nbytes + int(fields.nsymbt)
    slice_axis_notes(list(zip("ZV", shape[-3::-1], strict=False)))
    if file.stat().st_size < start + np.prod(shape, dtype=float) * dtype.itemsize:
        raise InvalidError(f"it is truncated: its header promises an array of shape {shape}")

    def plane(index: tuple[int, ...]) -> Raw:
        return Raw(np.array(np.memmap(file, dtype, "r", start, shape)[index]))

    return planes_of_array(file, shape, dtype, plane, _header(fields))


def _dtype(fields: Any) -> np.dtype[Any]:
    """Mode 0 is signed by the standard, but was unsigned for years, and IMOD says which."""
    dtype = utils.data_dtype_from_header(fields)
    stamp, flags = np.frombuffer(fields.extra2.tobytes(), fields.mode.dtype, 2, IMOD_FIELDS_AT)
    unsigned = not flags & IMOD_SIGNED_BYTES if stamp == IMOD_STAMP else fields.dmax > 127
    return np.dtype(np.uint8) if fields.mode == 0 and unsigned else dtype


def _header(fields: Any) -> Header:
    cell, intervals = fields.cella.item(), (int(fields.mx), int(fields.my), int(fields.mz))
    angstroms = {
        axis: side / count
        for axis, (side, count) in enumerate(zip(cell, intervals, strict=True), 1)
        if count
    }
    x, y = angstroms.get(int(fields.mapc), 0), angstroms.get(int(fields.mapr), 0)
    if x == 1:
        return Header(notes=("a pixel size of exactly 1 Å is what writers put when none is set",))
    return sized(x / 10, y / 10)

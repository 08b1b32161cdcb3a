"""BART's pair of files: sizes in a .hdr, and complex values in a .cfl, first axis fastest."""

import math
from pathlib import Path

import numpy as np

from services.core.errors import InvalidError

VALUE = np.dtype("<c8")
COIL_AXES = (3, 4)  # coils, and sets of their maps


def read_cfl(file: Path) -> np.ndarray:
    """As (further slices, second phase encode, phase encode, readout), mapped from the disk."""
    values, header = file.with_suffix(".cfl"), file.with_suffix(".hdr")
    if missing := [each.name for each in (values, header) if not each.is_file()]:
        raise InvalidError(f"BART keeps a .cfl and a .hdr together, and {missing[0]} is missing")
    rows = (line.split() for line in header.read_text("utf-8-sig", "replace").splitlines())
    words = next((row for row in rows if row and not row[0].startswith("#")), [])
    if not words or not all(word.isdecimal() and int(word) for word in words):
        raise InvalidError(f"{header.name} does not begin with BART's list of dimensions")
    sizes = [*map(int, words), 1, 1, 1, 1]
    if (coils := math.prod(sizes[axis] for axis in COIL_AXES)) > 1:
        raise InvalidError(
            f"it holds {coils} coils, and only single-coil data can be used; combine them first, "
            "for example with `bart fft -i 7` and `bart rss 8`"
        )
    if (held := values.stat().st_size) != (needed := math.prod(sizes) * VALUE.itemsize):
        raise InvalidError(f"{values.name} has {held} bytes where its header says {needed}")
    space = [size for size in sizes[:3] if size > 1]  # a 2D slice may lie in any two of the three
    if len(space) < 2:
        raise InvalidError(f"dimensions {' '.join(words[:3])} are no image")
    return np.memmap(values, VALUE, "r").reshape(-1, *[*space, 1][2::-1])


def mask_files(mask: np.ndarray) -> dict[str, bytes]:
    """By suffix. The lines lie along dimension 1, so that `bart fmac` applies it to k-space."""
    return {"cfl": mask.astype(VALUE).tobytes(), "hdr": f"# Dimensions\n1 {len(mask)}\n".encode()}

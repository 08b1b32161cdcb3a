"""OME-Zarr 0.4 and 0.5, at full resolution, and plain Zarr arrays."""

import math
from pathlib import Path
from typing import Any

import numpy as np
lazy import zarr  # slow to import, and most stacks are not Zarr

from dwellwise.wire.specimens import MAX_SPECIMEN_SLICE_PIXELS
from services.core.errors import InvalidError
from services.files.planes import Plane, Raw, planes_of_array, sized, slice_axis_notes
from services.files.units import nanometres

MOST_CHUNK_PIXELS = 4 * MAX_SPECIMEN_SLICE_PIXELS  # a chunk is decoded whole


def is_store(path: Path) -> bool:
    return any((path / name).is_file() for name in ("zarr.json", ".zgroup", ".zarray"))


def read(folder: Path) -> list[Plane]:

    node: Any = zarr.open(store=folder, mode="r")
    notes: tuple[str, ...] = ()
    if "bioformats2raw.layout" in _ome(node):
        notes += ("only the first of its images is read",) if "1" in node else ()
        node = node["0"]
    if isinstance(node, zarr.Array):
        array, axes, sides_nm = node, [f"#{axis}" for axis in range(node.ndim)], [None, None]
    elif multiscales := _ome(node).get("multiscales"):
        array = node[multiscales[0]["datasets"][0]["path"]]
        axes, sides_nm = _axes(multiscales[0])
    else:
        raise InvalidError(f"it holds no image; name one of its members: {sorted(node)[:20]}")
    if array.ndim < 2 or math.prod(array.chunks) > MOST_CHUNK_PIXELS:
        raise InvalidError(f"shape {array.shape} in chunks of {array.chunks} is no usable stack")
    notes += slice_axis_notes(list(zip(axes[:-2], array.shape[:-2], strict=True)))

    def plane(index: tuple[int, ...]) -> Raw:
        return Raw(np.asarray(array[index]))

    header = sized(sides_nm[-1], sides_nm[-2], *notes)
    return planes_of_array(folder, array.shape, array.dtype, plane, header)


def _ome(node: Any) -> Any:
    """Version 0.5 moved the metadata under `ome`."""
    return node.attrs.get("ome", node.attrs)


def _axes(multiscale: Any) -> tuple[list[str], list[Any]]:
    """Each axis's name, and a voxel's side along it."""
    axes = multiscale.get("axes")
    if not axes or not isinstance(axes[0], dict):
        raise InvalidError("it is older than OME-Zarr 0.4, and does not describe its axes")
    names = [axis["name"].lower() for axis in axes]
    if {"y", "x"} <= set(names) and names[-2:] != ["y", "x"]:
        raise InvalidError(f"its axes are {names}; save it with y and x last")
    steps = [
        step
        for holder in (multiscale["datasets"][0], multiscale)
        for step in holder.get("coordinateTransformations") or ()
    ]
    scale = np.prod([step["scale"] for step in steps if step["type"] == "scale"], axis=0)
    return names, [nanometres(x, axis.get("unit")) for x, axis in zip(scale, axes, strict=True)]

"""OME-Zarr 0.5. The image is the root; each other layer is a multiscale image in a group below."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from zarr.codecs import BloscCodec

from services.core.geometry import bin_mean, bin_with
from services.files.export.source import COUNTS, DTYPES, Bands, Layer, Run, title

CHUNK_SIDE = 512
SMALLEST_LEVEL_SIDE = 256


def write(bands: Bands, folder: Path) -> None:
    run = bands.run
    halvings = max(math.ceil(math.log2(max(run.shape[1:]) / SMALLEST_LEVEL_SIDE)), 1)
    factors = [2**level for level in range(halvings + 1)]
    root = zarr.create_group(folder, zarr_format=3, attributes={"dwellwise": run.record})
    for layer in run.layers:
        group = root if layer == "image" else root.create_group(layer)
        group.attrs["ome"] = {"version": "0.5", "multiscales": [_multiscale(run, layer, factors)]}
        levels = [_level(group, run, layer, level, factor) for level, factor in enumerate(factors)]
        for index, top, values in bands.of(layer):
            for array, factor in zip(levels, factors, strict=True):
                values = _halved(values, layer) if factor > 1 else values
                array[index, top // factor : top // factor + len(values)] = values


def _halved(values: np.ndarray, layer: Layer) -> np.ndarray:
    # The least count, so that an overview never shows more dose than a pixel got.
    return bin_with(np.minimum, values, 2) if layer in COUNTS else bin_mean(values, 2)


def _level(group: zarr.Group, run: Run, layer: Layer, level: int, factor: int) -> Any:
    sides = [math.ceil(side / factor) for side in run.shape[1:]]
    return group.create_array(
        str(level),
        shape=(run.shape[0], *sides),
        chunks=(1, *(min(side, CHUNK_SIDE) for side in sides)),
        dtype=np.dtype(DTYPES[layer]),
        compressors=BloscCodec(cname="zstd", clevel=1, shuffle="shuffle"),
        dimension_names=("z", "y", "x"),
    )


def _multiscale(run: Run, layer: Layer, factors: list[int]) -> dict[str, Any]:
    # An axis of unknown size gets no unit, and so the scale that the standard asks for: 1.
    z, y, x = (side or 1.0 for side in run.voxel_nm)
    return {
        "name": run.name if layer == "image" else title(layer),
        "type": "minimum" if layer in COUNTS else "mean",
        "axes": [
            {"name": name, "type": "space"} | ({"unit": "nanometer"} if side else {})
            for name, side in zip("zyx", run.voxel_nm, strict=True)
        ],
        "datasets": [
            {
                "path": str(level),
                "coordinateTransformations": [
                    {"type": "scale", "scale": [z, y * f, x * f]},
                    # A coarse pixel's centre lies midway between those that it covers.
                    {"type": "translation", "translation": [0, y * (f - 1) / 2, x * (f - 1) / 2]},
                ],
            }
            for level, f in enumerate(factors)
        ],
    }

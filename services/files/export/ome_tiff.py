"""OME-TIFF, with one series for each layer, as Fiji's Bio-Formats importer reads it."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from tifffile import TiffWriter

from services.files.export.source import CLEAN, DTYPES, Bands, Layer, Run, title

TILE_SIDE = 256
CLASSIC_TIFF_BYTES = 2**31  # half of what its offsets can reach leaves room for padding and tags


def write(bands: Bands, file: Path) -> None:
    run = bands.run
    tiles = run.shape[0] * math.prod(math.ceil(side / TILE_SIDE) for side in run.shape[1:])
    most_bytes = tiles * TILE_SIDE**2 * sum(np.dtype(DTYPES[each]).itemsize for each in run.layers)
    with TiffWriter(file, ome=True, bigtiff=most_bytes > CLASSIC_TIFF_BYTES) as tiff:
        for layer in run.layers:
            is_noisy = layer == "image" or layer in CLEAN
            tiff.write(
                _tiles(bands, layer),
                shape=run.shape,
                dtype=DTYPES[layer],
                tile=(TILE_SIDE, TILE_SIDE),
                photometric="minisblack",
                # Noisy floats shrink too little to be worth the time.
                compression=None if is_noisy else "zlib",
                compressionargs=None if is_noisy else {"level": 1},
                maxworkers=1,  # more would make tifffile queue up to 512 MB of tiles
                metadata=_metadata(run, layer),
            )


def _tiles(bands: Bands, layer: Layer) -> Iterator[np.ndarray]:
    for _, _, values in bands.of(layer):
        for top in range(0, values.shape[0], TILE_SIDE):
            for left in range(0, values.shape[1], TILE_SIDE):
                yield values[top : top + TILE_SIDE, left : left + TILE_SIDE]


def _metadata(run: Run, layer: Layer) -> dict[str, Any]:
    metadata: dict[str, Any] = {"axes": "ZYX", "Name": title(layer)}
    for axis, side in zip("ZYX", run.voxel_nm, strict=True):
        if side:
            metadata |= {f"PhysicalSize{axis}": side, f"PhysicalSize{axis}Unit": "nm"}
    if layer == "image":
        record = {key: json.dumps(value) for key, value in run.record.items()}
        metadata["MapAnnotation"] = {"Namespace": "dwellwise"} | record
    return metadata

"""The job that makes a clean view. Run again, it goes on from the last tile that it kept."""

from collections.abc import Callable

import numpy as np

from models.jobs import JobRow
from services.acquisition.layers import SliceLayers
from services.clean.shelf import keep_tile, kept_tiles
from services.design.pixels_clean import HALO, fit_scales, mosaic, reconstruct
from services.design.pixels_posterior import widened
from services.errors import ConflictError
from services.geometry import Rect
from services.storage.store import Store

Progress = Callable[[float], None]

SPARE_BYTES = 2**31  # so that a clean view never makes a session pause for want of room


def reconstruct_slices(store: Store, job: JobRow, progress: Progress) -> None:
    assert job.session_id is not None
    slices = job.request["slices"]
    for done, slice in enumerate(slices):
        _reconstruct_slice(store, job.session_id, slice, _part(progress, done, len(slices)))


def _reconstruct_slice(store: Store, id: str, slice: int, progress: Progress) -> None:
    layers = SliceLayers(store, id, slice)
    missing = sorted(set(range(len(layers.tiles))) - kept_tiles(store, id, slice))
    if not missing:
        return
    if store.blobs.free_bytes() < SPARE_BYTES + 8 * sum(layers.tiles[n].pixels for n in missing):
        raise ConflictError(f"the server's disk has no room for the clean view of slice {slice}")

    def read(window: Rect) -> tuple[np.ndarray, np.ndarray]:
        return layers.read("image", window), layers.read("scans", window)

    scales = fit_scales(*mosaic(read, layers.frame))
    for index in missing:
        tile = layers.tiles[index]
        around = widened(tile, HALO, layers.frame)
        mean, sd = reconstruct(
            *read(around), scales, tile.within(around), _part(progress, index, len(layers.tiles))
        )
        keep_tile(store, id, slice, index, mean, sd)


def _part(progress: Progress, index: int, parts: int) -> Progress:
    return lambda share: progress((index + share) / parts)

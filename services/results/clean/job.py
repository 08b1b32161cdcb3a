"""The job that makes a clean view. Run again, it goes on from the last sector that it kept."""

import numpy as np

from models.jobs import JobRow
from services.core.errors import ConflictError
from services.core.geometry import Rect
from services.core.progress import Progress, part_of
from services.imaging.slices.clean import keep_sector, kept_sectors
from services.imaging.slices.layers import SliceLayers
from services.numerics.design.pixels_clean import HALO, fit_scales, mosaic, reconstruct
from services.numerics.design.pixels_posterior import widened
from services.platform.storage.store import Store

SPARE_BYTES = 2**31  # so that a clean view never makes a session pause for want of room


def reconstruct_slices(store: Store, job: JobRow, progress: Progress) -> None:
    assert job.session_id is not None
    slices = job.request["slices"]
    for done, slice in enumerate(slices):
        _reconstruct_slice(store, job.session_id, slice, part_of(progress, done, len(slices)))


def _reconstruct_slice(store: Store, id: str, slice: int, progress: Progress) -> None:
    layers = SliceLayers(store, id, slice)
    missing = sorted(set(range(len(layers.sectors))) - kept_sectors(store, id, slice))
    if not missing:
        return
    if store.blobs.free_bytes() < SPARE_BYTES + 8 * sum(layers.sectors[n].pixels for n in missing):
        raise ConflictError(f"the server's disk has no room for the clean view of slice {slice}")

    def read(window: Rect) -> tuple[np.ndarray, np.ndarray]:
        return layers.read("image", window), layers.read("scans", window)

    scales = fit_scales(*mosaic(read, layers.frame))
    for index in missing:
        sector = layers.sectors[index]
        around = widened(sector, HALO, layers.frame)
        mean, sd = reconstruct(
            *read(around),
            scales,
            sector.within(around),
            part_of(progress, index, len(layers.sectors)),
        )
        keep_sector(store, id, slice, index, mean, sd)

"""A segmentation as files: a table of its objects, and a stack of their labels."""

from pathlib import Path

import numpy as np
import tifffile
from scipy import ndimage

from dwellwise import Session
from services.files.tables import Row
from services.results.segmentation.volume import Segmentation

COLUMNS = (
    "session",
    "object",
    "slice",
    "row",
    "column",
    "first_slice",
    "last_slice",
    "volume_px",
    "volume_um3",
    "mean_scans",
    "covered",
    "touches_edge",
)


def measure(session: Session, segmentation: Segmentation) -> list[Row]:
    """A row of `COLUMNS` for each object: its centroid, its volume and the dose that it got."""
    settings, labels = segmentation.settings, segmentation.labels
    boxes = ndimage.find_objects(labels)
    sums = np.zeros((6, len(boxes) + 1))
    for slice in segmentation.slices:
        plane = segmentation.plane(slice)
        inside = np.nonzero(plane)
        scans, ones = session.scans(slice)[inside], np.ones(len(inside[0]))
        terms = ones, slice * ones, *inside, scans, 2 * scans >= settings.full_scans
        sums += [np.bincount(plane[inside], term, len(boxes) + 1) for term in terms]
    thickness, pixel = settings.slice_thickness_nm, settings.instrument.pixel_size_nm
    name, rows = settings.name or session.id, list[Row]()
    for number, box in enumerate(boxes, 1):
        voxels = int(sums[0, number])
        *centroid, scans, covered = (sums[1:, number] / voxels).round(3).tolist()
        held = segmentation.slices[box[0]]
        volume = (
            float(f"{voxels * pixel**2 * thickness * 1e-9:.6g}") if thickness and pixel else None
        )
        is_cut = any(s.start == 0 or s.stop == n for s, n in zip(box, labels.shape, strict=True))
        values = name, number, *centroid, held[0], held[-1], voxels, volume, scans, covered, is_cut
        rows.append(dict(zip(COLUMNS, values, strict=True)))
    return rows


def write_labels(path: Path, segmentation: Segmentation) -> None:
    instrument = segmentation.settings.instrument
    dtype = np.uint16 if segmentation.labels.max() < 2**16 else np.uint32
    tifffile.imwrite(
        path,
        (segmentation.plane(slice).astype(dtype) for slice in segmentation.slices),
        shape=(len(segmentation.slices), instrument.height, instrument.width),
        dtype=dtype,
        photometric="minisblack",
        compression="zlib",
    )

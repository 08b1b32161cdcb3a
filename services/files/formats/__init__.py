"""One reader a format. Each takes a path and returns its planes."""

from collections.abc import Callable
from pathlib import Path

from services.core.errors import InvalidError
from services.files.formats import mrc, npy, ome_zarr, pictures, tiff
from services.files.planes import Plane, blaming

READERS: dict[str, Callable[[Path], list[Plane]]] = {
    **dict.fromkeys((".tif", ".tiff", ".btf", ".tf8"), tiff.read),
    **dict.fromkeys((".png", ".bmp", ".jpg", ".jpeg"), pictures.read),
    **dict.fromkeys((".mrc", ".mrcs", ".rec", ".st", ".ali"), mrc.read),
    ".npy": npy.read,
}


def read_planes(file: Path) -> list[Plane]:
    read = ome_zarr.read if ome_zarr.is_store(file) else READERS.get(file.suffix.lower())
    with blaming(file):
        if read is None:
            raise InvalidError(f"its format is unknown; use OME-Zarr or {', '.join(READERS)}")
        return read(file)

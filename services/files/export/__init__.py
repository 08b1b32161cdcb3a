"""Write a run as OME-Zarr or OME-TIFF, under its final name only once it is whole."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from services.core.errors import ConflictError, InvalidError
from services.core.progress import Progress
from services.files.export import ome_tiff, ome_zarr
from services.files.export.source import Bands, Source
from services.files.formats.ome_zarr import is_store

WRITERS = {".zarr": ome_zarr.write, ".tif": ome_tiff.write, ".tiff": ome_tiff.write}


def export(
    source: Source, out: Path, overwrite: bool = False, progress: Progress = lambda _: None
) -> None:
    if (write := WRITERS.get(out.suffix.lower())) is None:
        raise InvalidError(f"{out} names no format; end it in .ome.zarr or .ome.tif")
    _require_room(out, overwrite)
    out.parent.mkdir(parents=True, exist_ok=True)
    # Beside the destination, because only a rename within one file system is atomic.
    with TemporaryDirectory(prefix=".partial-export-", dir=out.parent) as folder:
        draft = Path(folder, out.name)
        write(Bands(source, progress), draft)
        for file in Path(folder).rglob("*"):
            if file.is_file():
                with file.open("r+b") as stream:
                    os.fsync(stream.fileno())
        _require_room(out, overwrite)
        if out.exists() and (out.is_dir() or draft.is_dir()):
            out.rename(Path(folder, "replaced"))
        draft.replace(out)


def _require_room(out: Path, overwrite: bool) -> None:
    if out.is_dir() and not is_store(out):
        raise ConflictError(f"{out} is a folder that is no export, so it is never replaced")
    if out.exists() and not overwrite:
        raise ConflictError(f"{out} exists; choose another name, or pass --overwrite")

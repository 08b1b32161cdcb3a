"""The job that exports a session."""

import math
import secrets
import shutil
import tempfile
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, Field
from sqlalchemy import select

from models.imaging import QuestionRow
from models.jobs import JobRow
from services.core.errors import ConflictError
from services.core.geometry import Rect
from services.core.progress import Progress
from services.core.stored import as_stored
from services.files.export import export
from services.files.export.source import Layer, Run, run_of
from services.imaging.kind import IMAGE
from services.imaging.slices.clean import clean_slices
from services.imaging.slices.layers import SliceLayers
from services.platform.jobs.files import keep_file, move_into_zip
from services.platform.storage.store import Store

Format = Literal["ome.tif", "ome.zarr.zip"]

SPARE_BYTES = 2**30  # so that an export never makes a session pause for want of room


class ExportSettings(BaseModel):
    format: Format
    secret: str = Field(default_factory=secrets.token_hex)
    """Signs the links to its file."""


class StoredSource:
    def __init__(self, store: Store, id: str) -> None:
        self._store, self._id = store, id
        answered = select(QuestionRow.id).filter_by(session_id=id, status="answered").limit(1)
        with store.db.read() as db:
            info = IMAGE.describe(IMAGE.fetch(db, id))
            self.run = run_of(
                info,
                lambda n: db.scalar(answered.filter_by(slice=n)) is not None,
                lambda: clean_slices(store, id),
            )

    def read(self, layer: Layer, slice: int, window: Rect) -> np.ndarray:
        return SliceLayers(self._store, self._id, slice).read(layer, window)


def export_session(store: Store, job: JobRow, progress: Progress) -> dict[str, Any]:
    assert job.session_id
    source, settings = StoredSource(store, job.session_id), as_stored(ExportSettings, job.request)
    with tempfile.TemporaryDirectory() as folder:
        _require_room(source.run, min(shutil.disk_usage(folder).free, store.blobs.free_bytes()))
        path = Path(folder, f"{job.session_id}.{settings.format}")
        written = path.with_name(path.name.removesuffix(".zip"))
        export(source, written, progress=progress)
        if written != path:
            move_into_zip(written, path)
        return keep_file(store.blobs, job, path)


def _require_room(run: Run, free_bytes: int) -> None:
    needed = 4 * len(run.layers) * math.prod(run.shape) * 4 // 3  # a pyramid adds a third
    if free_bytes < needed + SPARE_BYTES:
        raise ConflictError(
            f"the server's disk has no room for an export of up to {needed / 1e9:.1f} GB; "
            "run `dwellwise export` on a machine that has"
        )

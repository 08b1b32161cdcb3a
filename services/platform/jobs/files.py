"""A job's one file, kept as blobs of equal size, so that nobody holds it in memory."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from models.jobs import JobRow
from services.core.errors import ConflictError, NotFoundError
from services.platform.storage.blobs import BlobStore

PART_BYTES = 2**23


def keep_file(blobs: BlobStore, job: JobRow, path: Path) -> dict[str, Any]:
    """Move the file into the store, and give the fields of the job's result that name it."""
    size = path.stat().st_size
    with path.open("r+b") as file:
        for start in reversed(range(0, size, PART_BYTES)):  # from its end, it takes room only once
            file.seek(start)
            blobs.put_as(_key(job, start), file.read())
            file.truncate(start)
    return {"file": path.name, "bytes": size}


def move_into_zip(folder: Path, archive: Path) -> None:
    with ZipFile(archive, "w") as zipped:  # chunks and pictures are compressed already
        for file in sorted(each for each in folder.rglob("*") if each.is_file()):
            zipped.write(file, file.relative_to(folder.parent))
            file.unlink()


class JobFile:
    def __init__(self, blobs: BlobStore, job: JobRow) -> None:
        if job.state != "finished":
            raise ConflictError(f"the {job.kind} is {job.state}")
        if not job.result or "file" not in job.result:
            raise NotFoundError(f"a job of kind {job.kind} leaves no file")
        self._blobs, self._job, self.id = blobs, job, job.id
        self.name: str = job.result["file"]
        self.size: int = job.result["bytes"]

    def read(self, start: int, stop: int) -> Iterator[bytes]:
        for at in range(start - start % PART_BYTES, stop, PART_BYTES):
            if (part := self._blobs.intact(_key(self._job, at))) is None:  # backups leave it out
                raise NotFoundError(f"the file is gone or damaged; ask for a new {self._job.kind}")
            yield part[max(start - at, 0) : stop - at]


def _key(job: JobRow, start: int) -> str:
    return f"{job.folder}/{job.attempt}-{start // PART_BYTES}.zst"

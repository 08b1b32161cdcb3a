"""Local folders for files in the making. Several processes may share one data folder."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout


@contextmanager
def scratch(data_dir: Path) -> Iterator[Path]:
    """An empty folder until the block ends. Those whose process has died are removed first."""
    root = data_dir / "scratch"
    root.mkdir(exist_ok=True)
    clear_scratch(data_dir)
    folder = root / uuid.uuid4().hex
    with _owning(folder):
        folder.mkdir()
        yield folder


def clear_scratch(data_dir: Path) -> None:
    for folder in data_dir.glob("scratch/*/"):
        with suppress(Timeout), _owning(folder):
            pass


@contextmanager
def _owning(folder: Path) -> Iterator[None]:
    lock = folder.with_suffix(".lock")
    with FileLock(lock, blocking=False):
        try:
            yield
        finally:
            shutil.rmtree(folder, ignore_errors=True)
            with suppress(OSError):  # Windows removes it on release, and not before
                lock.unlink()

"""Immutable blobs: pixels and models."""

import os
import shutil
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Protocol

import zstandard


class BlobStore(Protocol):
    def put(self, folder: str, data: bytes) -> str:
        """Store the bytes durably under a new key in the folder, and return the key."""

    def get(self, key: str) -> bytes: ...

    def delete(self, key: str) -> None: ...

    def delete_folder(self, folder: str) -> None: ...

    def free_bytes(self) -> int: ...


class DiskBlobs:
    """One Zstandard file a blob. A key is recorded only after `put`, so none names a torn file."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def put(self, folder: str, data: bytes) -> str:
        key = f"{folder}/{uuid.uuid4().hex}.zst"
        path = self._root / key
        _make_folder(path.parent)
        # A negative level skips entropy coding: noise hardly compresses, but unlit pixels do.
        packed = zstandard.ZstdCompressor(level=-1, write_checksum=True).compress(data)
        try:
            with path.open("xb") as file:
                file.write(packed)
                file.flush()
                os.fsync(file.fileno())
        except OSError:
            path.unlink(missing_ok=True)
            raise
        _sync_folder(path.parent)
        return key

    def get(self, key: str) -> bytes:
        return zstandard.decompress((self._root / key).read_bytes())

    def delete(self, key: str) -> None:
        (self._root / key).unlink(missing_ok=True)

    def delete_folder(self, folder: str) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self._root / folder)

    def free_bytes(self) -> int:
        return shutil.disk_usage(self._root if self._root.exists() else self._root.parent).free


def _make_folder(path: Path) -> None:
    if not path.exists():
        _make_folder(path.parent)
        path.mkdir(exist_ok=True)
        _sync_folder(path.parent)


def _sync_folder(path: Path) -> None:
    """A new file survives a power cut only once its folder is synced too."""
    if os.name == "posix":  # Windows cannot open a folder
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

"""Immutable blobs: pixels and models."""

import os
import shutil
import uuid
from abc import ABC, abstractmethod
from compression import zstd
from contextlib import suppress
from pathlib import Path

# A negative level skips entropy coding: noise hardly compresses, but unlit pixels do.
PACKING: dict[int, int] = {
    zstd.CompressionParameter.compression_level: -1,
    zstd.CompressionParameter.checksum_flag: 1,
}


class BlobStore(ABC):
    """One Zstandard frame a blob. A key is recorded only after `put`, so none names a torn one."""

    def put(self, folder: str, data: bytes) -> str:
        """Store the bytes durably under a new key in the folder, and return the key."""
        self.put_as(key := f"{folder}/{uuid.uuid4().hex}.zst", data)
        return key

    def put_as(self, key: str, data: bytes) -> None:
        self._write(key, zstd.compress(data, options=PACKING))

    def get(self, key: str) -> bytes:
        """Raises `FileNotFoundError` for a key that names nothing."""
        return zstd.decompress(self._read(key))

    @abstractmethod
    def delete(self, key: str) -> None: ...

    @abstractmethod
    def delete_folder(self, folder: str) -> None: ...

    @abstractmethod
    def free_bytes(self) -> int: ...

    @abstractmethod
    def _write(self, key: str, packed: bytes) -> None: ...

    @abstractmethod
    def _read(self, key: str) -> bytes: ...


class DiskBlobs(BlobStore):
    def __init__(self, root: Path) -> None:
        self._root = root

    def _write(self, key: str, packed: bytes) -> None:
        path = self._root / key
        _make_folder(path.parent)
        try:
            with path.open("wb") as file:
                file.write(packed)
                file.flush()
                os.fsync(file.fileno())
        except OSError:
            path.unlink(missing_ok=True)
            raise
        sync_folder(path.parent)

    def _read(self, key: str) -> bytes:
        return (self._root / key).read_bytes()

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
        sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    """A new file survives a power cut only once its folder is synced too."""
    if os.name == "posix":  # Windows cannot open a folder
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

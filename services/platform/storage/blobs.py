"""Immutable blobs: pixels and models."""

import errno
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
LEFT_TO_THE_DATABASE = 2**22  # bytes, so that a pause or a deletion can still be recorded


class BlobStore(ABC):
    """One Zstandard frame a blob. A key is recorded only after `put`, so none names a torn one."""

    def put(self, folder: str, data: bytes) -> str:
        """Store the bytes durably under a new key in the folder, and return the key."""
        packed = zstd.compress(data, options=PACKING)
        self._write(key := f"{folder}/{uuid.uuid4().hex}{_suffix(packed)}", packed)
        return key

    def put_as(self, key: str, data: bytes) -> None:
        self._write(key, zstd.compress(data, options=PACKING))

    def get(self, key: str) -> bytes:
        """Raises `FileNotFoundError` for a key that names nothing, and `ZstdError` on damage."""
        return zstd.decompress(self._read(key))

    def intact(self, key: str) -> bytes | None:
        """None if it is missing or damaged."""
        try:
            return self.get(key)
        except FileNotFoundError, zstd.ZstdError:
            return None

    def mend(self, key: str, data: bytes) -> bool:
        """Store the bytes again, if their checksum shows that they are what the key held."""
        packed, remains = zstd.compress(data, options=PACKING), b""
        with suppress(FileNotFoundError):  # the keys of release 0.1.0 hold no checksum
            remains = self._read(key)
        if is_same := _suffix(packed) == _suffix(remains) or key.endswith(_suffix(packed)):
            self._write(key, packed)
        return is_same

    @abstractmethod
    def holds_any(self, folder: str) -> bool: ...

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


def _suffix(packed: bytes) -> str:
    """A frame ends in the checksum of its content."""
    return f"-{packed[-4:].hex()}.zst"


class DiskBlobs(BlobStore):
    def __init__(self, root: Path) -> None:
        self._root = root

    def _write(self, key: str, packed: bytes) -> None:
        path = self._root / key
        _make_folder(path.parent)
        if self.free_bytes() < len(packed) + LEFT_TO_THE_DATABASE:
            raise OSError(errno.ENOSPC, "the disk is full")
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

    def holds_any(self, folder: str) -> bool:
        return any((self._root / folder).rglob("*.zst"))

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

"""Arrays as .npy bytes, the API's format for pixels."""

import io
from types import SimpleNamespace

import numpy as np

MEDIA_TYPE = "application/x-npy"


def dumps(array: np.ndarray) -> bytes:
    pieces: list[bytes] = []  # a BytesIO would copy a frame again each time that it grows
    np.save(SimpleNamespace(write=pieces.append), array, allow_pickle=False)
    return b"".join(pieces)


def loads(data: bytes) -> np.ndarray:
    return np.load(io.BytesIO(data), allow_pickle=False)

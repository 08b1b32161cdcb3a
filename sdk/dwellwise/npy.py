"""Arrays as .npy bytes, the API's format for pixels."""

import io

import numpy as np

MEDIA_TYPE = "application/x-npy"


def dumps(array: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()


def loads(data: bytes) -> np.ndarray:
    return np.load(io.BytesIO(data), allow_pickle=False)

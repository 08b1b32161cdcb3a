"""Arrays as bytes: checked on their way in, and packed in bundles for storage."""

import io
import math
from collections.abc import Mapping
from compression import zstd

import numpy as np
from numpy.lib import format as npy_format

from services.core.errors import InvalidError

type Arrays = dict[str, np.ndarray]

LARGEST_VALUE = 1e15  # its square still fits a float32


def parse_npy(
    body: bytes, shape: tuple[int, int], what: str, kinds: str = "iuf", lit: int | None = None
) -> np.ndarray:
    """Read a user's .npy bytes, checking the header before any memory is taken on its word.

    With `lit`, a flat array of so many values will do too.
    """
    stream = io.BytesIO(body)
    try:
        major, _ = npy_format.read_magic(stream)
        read = npy_format.read_array_header_1_0 if major == 1 else npy_format.read_array_header_2_0
        found, by_columns, dtype = read(stream)
    except Exception as error:  # NumPy's header parser raises several kinds
        raise InvalidError(f"{what} is not a .npy array: {error}") from error
    if dtype.hasobject:
        raise InvalidError(f"{what} holds pickled objects; send plain numbers")
    if dtype.kind not in kinds:
        raise InvalidError(f"{what} has dtype {dtype}; send an integer or float type")
    if found not in (shape, (lit,)):
        other = "" if lit is None else f", or ({lit},) for its lit pixels alone"
        raise InvalidError(f"{what} has shape {found}, but {shape} is expected{other}")
    held, needed = len(body) - stream.tell(), math.prod(found) * dtype.itemsize
    if held != needed:
        fault = "is truncated" if held < needed else "has trailing bytes"
        raise InvalidError(f"{what} {fault}: {held} bytes of data where its header says {needed}")
    flat = np.frombuffer(body, dtype, offset=stream.tell())
    return flat.reshape(found, order="F" if by_columns else "C")


def require_finite(values: np.ndarray, what: str) -> None:
    extremes = np.array([values.min(initial=0), values.max(initial=0)])
    if not np.isfinite(extremes).all():
        raise InvalidError(f"{what} holds NaN or infinite values")
    if np.abs(extremes.astype(np.longdouble)).max() > LARGEST_VALUE:
        raise InvalidError(f"{what} holds values beyond ±{LARGEST_VALUE:g}")


def pack(arrays: Mapping[str, np.ndarray]) -> bytes:
    """A Zstandard-compressed .npz of plain arrays."""
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return zstd.compress(buffer.getvalue(), 1)


def unpack(data: bytes) -> Arrays:
    with np.load(io.BytesIO(zstd.decompress(data)), allow_pickle=False) as bundle:
        return dict(bundle)

"""Between a mask's own values, paint, and the labels that training takes."""

import numpy as np

from dwellwise.wire.workflow import BACKGROUND_PAINT, TARGET_PAINT, UNPAINTED
from services.core.errors import InvalidError
from services.numerics.scorers.base import BACKGROUND, TARGET, UNKNOWN


def classify(
    values: np.ndarray, targets: list[int] | None, background: list[int] | None
) -> np.ndarray:
    """Mask values as `TARGET`, `BACKGROUND` or `UNKNOWN`: see `ScorerRequest`."""
    is_target = np.isin(values, targets) if targets else ~np.isin(values, [0, *(background or ())])
    is_background = np.isin(values, background) if background else True
    return np.select([is_target, is_background], [TARGET, BACKGROUND], UNKNOWN).astype(np.int8)


def to_paint(labels: np.ndarray) -> np.ndarray:
    paint = np.full(labels.shape, UNPAINTED, np.uint8)
    paint[labels == TARGET], paint[labels == BACKGROUND] = TARGET_PAINT, BACKGROUND_PAINT
    return paint


def from_paint(paint: np.ndarray) -> np.ndarray:
    return classify(paint, [TARGET_PAINT], [BACKGROUND_PAINT])


def count_paint(paint: np.ndarray) -> dict[str, int]:
    return {
        "target_pixels": int(np.count_nonzero(paint == TARGET_PAINT)),
        "background_pixels": int(np.count_nonzero(paint == BACKGROUND_PAINT)),
    }


def parse_paint(body: bytes, shape: tuple[int, int]) -> np.ndarray:
    if len(body) != shape[0] * shape[1]:
        raise InvalidError(
            f"the paint has {len(body)} bytes, but {shape[0]} rows of {shape[1]} need one a pixel"
        )
    paint = np.frombuffer(body, np.uint8).reshape(shape)
    if paint.max() > BACKGROUND_PAINT:
        raise InvalidError(f"paint is 1 (target), 2 (background) or 0 (unknown), not {paint.max()}")
    return paint

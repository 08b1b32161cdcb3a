"""Merges answers into an image, for the policy, the layers, the pictures and the dose ledger.

An answer counts only within its own sector. Each sector is registered against its own survey, so
what drifted over a seam has no known place in the next.
"""

from collections.abc import Iterable, Mapping

import numpy as np

from models.imaging import QuestionRow
from services.core.canvas import Canvas
from services.core.geometry import Rect, sampled
from services.imaging.questions import mask_of, pixels_of, place_of
from services.platform.storage.store import Store


def merge(
    rows: Iterable[QuestionRow],
    sectors: Mapping[int, Rect],
    window: Rect,
    store: Store | None,
    step: int = 1,
) -> Canvas:
    """Every `step`-th row and column of the window. Without a store, only the scans are counted."""
    canvas = Canvas(sampled(window, window, window, step)[0])
    for row in rows:
        if place_of(row).overlap(window):
            pixels = pixels_of(row, store) if store else None
            add_answer(canvas, window, row, sectors[row.sector], pixels, mask_of(row), step)
    return canvas


def add_answer(
    canvas: Canvas,
    window: Rect,
    row: QuestionRow,
    sector: Rect,
    pixels: np.ndarray | None,
    mask: np.ndarray | None,
    step: int = 1,
) -> None:
    """The canvas holds every `step`-th row and column of the window, counted from its corner."""
    place = place_of(row)
    if (inside := place.overlap(sector)) is None or (part := inside.overlap(window)) is None:
        return
    cells, on_grid = sampled(part, place, window, step)
    pixels, mask = (None if each is None else each[on_grid] for each in (pixels, mask))
    canvas.add(cells, pixels, row.scans, mask)

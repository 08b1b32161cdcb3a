"""A window of a slice at a fraction of its size, without ever merging the whole of it."""

import numpy as np
from sqlalchemy import select

from models.acquisition import QuestionRow
from services.acquisition.layers import Layer, SliceLayers
from services.acquisition.questions import mask_of, pixels_of, place_of
from services.canvas import Canvas
from services.geometry import Rect, bin_mean
from services.storage.store import Store


def image(
    store: Store, id: str, slice: int, until: int | None, window: Rect, step: int
) -> np.ndarray:
    """NaN where nothing was scanned. Four samples to a pixel keep a survey's noise down."""
    cell = 1 if step % 2 else 2
    canvas = _merge(store, id, slice, until, window, step // cell, with_pixels=True)
    values = canvas.image()
    lit = (canvas.scans > 0).astype(np.float32)
    if cell > 1:
        values, lit = bin_mean(values, cell), bin_mean(lit, cell)
    with np.errstate(invalid="ignore"):
        return values / lit


def dose(
    store: Store, id: str, slice: int, until: int | None, window: Rect, step: int
) -> np.ndarray:
    return _merge(store, id, slice, until, window, step, with_pixels=False).scans


def outlines(values: np.ndarray) -> np.ndarray:
    """Where the value changes. On a dose, that traces the masks of the questions that gave it."""
    edges = np.zeros(values.shape, bool)
    edges[1:] = values[1:] != values[:-1]
    edges[:, 1:] |= values[:, 1:] != values[:, :-1]
    return edges


def thinned(store: Store, id: str, slice: int, layer: Layer, window: Rect, step: int) -> np.ndarray:
    parts, row = [], 0
    for band in SliceLayers(store, id, slice).bands(layer, window):
        parts.append(band[-row % step :: step, ::step].copy())
        row += len(band)
    return np.concatenate(parts)


def _merge(
    store: Store, id: str, slice: int, until: int | None, window: Rect, step: int, with_pixels: bool
) -> Canvas:
    """A canvas of every `step`-th row and column of the window."""
    query = select(QuestionRow).filter_by(session_id=id, slice=slice)
    query = query.filter_by(status="answered") if with_pixels else query.filter_by(exposed=True)
    query = query if until is None else query.where(QuestionRow.id <= until)
    with store.db.read() as db:
        rows = db.scalars(query).all()

    def coarse(rect: Rect) -> Rect:
        return Rect(*(-(-edge // step) for edge in rect.within(window)))

    canvas = Canvas(coarse(window))
    for row in rows:
        if (rect := place_of(row)).overlap(window):
            on_grid = np.s_[
                (window.top - rect.top) % step :: step, (window.a - rect.a) % step :: step
            ]
            pixels = pixels_of(row, store.blobs)[on_grid] if with_pixels else None
            mask = mask_of(row)
            canvas.add(coarse(rect), pixels, row.scans, None if mask is None else mask[on_grid])
    return canvas

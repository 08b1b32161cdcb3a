"""A window of a slice at a fraction of its size, without ever merging the whole of it."""

import numpy as np

from services.core.geometry import Rect, bin_mean
from services.imaging.slices.layers import Layer, SliceLayers


def image(layers: SliceLayers, window: Rect, step: int) -> np.ndarray:
    """NaN where nothing was scanned. Four samples to a pixel keep a survey's noise down."""
    cell = 1 if step % 2 else 2
    canvas = layers.merged("image", window, step // cell)
    values = canvas.image()
    lit = (canvas.scans > 0).astype(np.float32)
    if cell > 1:
        values, lit = bin_mean(values, cell), bin_mean(lit, cell)
    with np.errstate(invalid="ignore"):
        return values / lit


def outlines(values: np.ndarray) -> np.ndarray:
    """Where the value changes. On a dose, that traces the masks of the questions that gave it."""
    edges = np.zeros(values.shape, bool)
    edges[1:] = values[1:] != values[:-1]
    edges[:, 1:] |= values[:, 1:] != values[:, :-1]
    return edges


def thinned(layers: SliceLayers, layer: Layer, window: Rect, step: int) -> np.ndarray:
    parts, row = [], 0
    for band in layers.bands(layer, window):
        parts.append(band[-row % step :: step, ::step].copy())
        row += len(band)
    return np.concatenate(parts)

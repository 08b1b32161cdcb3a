"""Runs the network over a view of any size, in windows that fit the processor's cache."""

import math
from collections.abc import Iterator
from itertools import product

import jax
import numpy as np

from services.core.geometry import Rect
from services.numerics.scorers import unet
from services.numerics.scorers.views import UNSEEN, View

WHOLE, LONGEST = 576, 320  # cells a side; one pass over a large view takes half as long again
HALO = 8  # cells that a window reads beyond the part that it answers for

_forward = jax.jit(unet.forward)


def run_network(
    weights: unet.Weights, view: View, mirror: int = 0, where: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The raw scores and the features. `mirror`'s two lowest bits say which ways to flip.

    Windows that hold no cell of `where` are left out: their scores are NaN, and their features 0.
    """
    flip = np.s_[:: -1 if mirror & 1 else 1, :: -1 if mirror & 2 else 1]
    rows, columns = view.pixels.shape
    spare = [(0, -side % unet.STRIDE) for side in (rows, columns)]
    inputs = [np.pad(each, spare, "symmetric") for each in view] if np.any(spare) else list(view)
    shape, running = inputs[0].shape, []
    for core, window in _windows(shape):  # JAX runs one while the next is prepared
        if where is None or where[core.area].any():
            pixels, variance = (each[window.area][flip][None] for each in inputs)
            noise = np.sqrt(np.minimum(variance, UNSEEN))
            running.append((core, window, _forward(weights, pixels, noise)))
    scores = np.full(shape, np.nan, np.float32)
    features = np.zeros((*(side // unet.SQUARE for side in shape), sum(unet.WIDTHS)), np.float32)
    for core, window, results in running:
        for whole, result, cell in zip((scores, features), results, (1, unet.SQUARE), strict=True):
            here, inner = (Rect(*(edge // cell for edge in r)) for r in (core, core.within(window)))
            whole[here.area] = np.asarray(result)[0][flip][inner.area]
    return scores[:rows, :columns], features


def warm_up(weights: unet.Weights, shape: tuple[int, ...]) -> None:
    _, window = next(_windows([side + -side % unet.STRIDE for side in shape]))
    blank = np.zeros((1, *window.shape), np.float32)
    _forward(weights, blank, blank)


def _windows(shape: tuple[int, ...] | list[int]) -> Iterator[tuple[Rect, Rect]]:
    """Each window's own part, and the window. All have one shape, and so compile once."""
    for rows, columns in product(*map(_spans, shape)):
        yield Rect(*rows[:2], *columns[:2]), Rect(*rows[2:], *columns[2:])


def _spans(length: int) -> Iterator[tuple[int, int, int, int]]:
    count = 1 if length <= WHOLE else math.ceil((length - 2 * HALO) / (LONGEST - 2 * HALO))
    side = unet.STRIDE * math.ceil((length + 2 * HALO * (count - 1)) / count / unet.STRIDE)
    own = 0
    for index in range(count):
        start = min(index * (side - 2 * HALO), length - side)
        end = length if index == count - 1 else start + side - HALO
        yield own, end, start, start + side
        own = end

"""Pictures of sessions and specimens. What one viewer asked for is kept for the next."""

import math
import threading
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any, Literal

import numpy as np
from cachetools import LRUCache
from pydantic import Field
from scipy import ndimage

from dwellwise import npy
from dwellwise.wire.base import MAX_FRAME_SIDE, Name, Reply, Request, Side
from dwellwise.wire.clean import NOT_MEASURED
from services.core.errors import InvalidError, NotFoundError
from services.core.geometry import Rect, bin_mean
from services.files.png import to_png
from services.imaging.kind import IMAGE
from services.imaging.slices.clean import RECONSTRUCTED, require_clean
from services.imaging.slices.layers import SliceLayers, window_in
from services.platform.storage.store import Store
from services.results.pictures import sampling
from services.sessions.status import revision_of
from services.specimens.stacks import Specimens
from services.training.predictions import Predictions

SessionLayer = Literal[
    "image", "dose", "planned", "outlines", "posterior", "doubt", "clean", "clean_sd"
]

LARGEST_SIDE = 2048
SAMPLE_SIDE = 1024
CACHE_BYTES = 2**29
PREDICTION_FILL = 0.3  # the opacity of a certain target


class View(Request):
    """Rows [top, bottom) and columns [a, b), shrunk `step` times. The whole frame by default."""

    top: int = Field(0, ge=0, lt=MAX_FRAME_SIDE)
    bottom: Side | None = None
    a: int = Field(0, ge=0, lt=MAX_FRAME_SIDE)
    b: Side | None = None
    step: Side | None = None
    """Left out: the least power of two that fits the window into 1024 pixels a side."""
    low: float | None = Field(None, ge=-1e15, le=1e15)
    high: float | None = Field(None, ge=-1e15, le=1e15)
    """An image's black and white, in detector units. Left out: its `levels`."""

    def within(self, frame: Rect) -> tuple[Rect, int]:
        window = window_in(frame, self.top, self.bottom, self.a, self.b)
        step = self.step or _fitting_step(window)
        if max(window.shape) > LARGEST_SIDE * step:
            raise InvalidError(f"a picture has at most {LARGEST_SIDE} pixels a side; raise `step`")
        return window, step


class SliceView(View):
    until: int | None = Field(None, ge=0, lt=2**31)
    """Replay the image or the dose up to the question of this id."""
    revision: str | None = Field(None, max_length=64)
    """From a live update. Viewers that send the same one share a picture at least that new."""


class PredictionView(View):
    scorer: Name


class Levels(Reply):
    """The 0.5th and 99.5th percentiles of a sample of the image. Null before its first answer."""

    low: float | None
    high: float | None


class Pictures:
    def __init__(self, store: Store, specimens: Specimens, predictions: Predictions) -> None:
        self._store, self._specimens, self._predictions = store, specimens, predictions
        self._lock = threading.Lock()
        self._kept: LRUCache[Hashable, Any] = LRUCache(CACHE_BYTES, _bytes_of)

    def slice_png(self, id: str, slice: int, layer: SessionLayer, view: SliceView) -> bytes:
        frame, full_scans, revision = self._look_up(id, slice, view.revision)
        window, step = view.within(frame)

        if layer in RECONSTRUCTED:
            require_clean(self._store, id, slice, view.until)

        def draw() -> bytes:
            layers = SliceLayers(self._store, id, slice, view.until)
            if layer == "doubt":
                return to_png(sampling.thinned(layers, layer, window, step), 0, 254, "doubt")
            if layer in ("posterior", "clean", "clean_sd"):
                values = sampling.thinned(layers, layer, window, step)
                if layer == "posterior":
                    return to_png(values, 0, 1, "viridis")
                low, high = _range(view, lambda: self.slice_levels(id, slice))
                if layer == "clean":
                    return to_png(values, low, high, "gray", NOT_MEASURED)
                return to_png(values, 0, (high - low) / 4, "viridis", NOT_MEASURED)
            if layer != "image":
                if layer == "planned":
                    scans = sampling.thinned(layers, layer, window, step)
                else:
                    scans = layers.merged("dose", window, step).scans
                if layer == "outlines":
                    return to_png(sampling.outlines(scans), 0, 1, "outline")
                logs = np.log(np.where(scans, scans, np.nan).astype(np.float32))
                return to_png(logs, 0, math.log(full_scans), "magma")
            values = sampling.image(layers, window, step)
            return _grey(values, view, lambda: self.slice_levels(id, slice))

        return self._keep(
            (id, slice, layer, window, step, view.low, view.high, view.until, revision), draw
        )

    def slice_levels(self, id: str, slice: int) -> Levels:
        layers = SliceLayers(self._store, id, slice)
        # A large frame's first sector is scanned first, and is quicker to read than all of them.
        for window in (_corner(layers.frame), layers.frame):
            values = sampling.image(layers, window, 2 * _fitting_step(window))
            if (levels := _levels(values)).low is not None:
                break
        return levels

    def specimen_png(self, id: str, slice: int, view: View) -> bytes:
        values = _shrink(self._plane(id, slice), view)
        return _grey(values, view, lambda: self.specimen_levels(id, slice))

    def specimen_levels(self, id: str, slice: int) -> Levels:
        plane = self._plane(id, slice)
        step = 2 * _fitting_step(Rect.whole(plane.shape))
        return _levels(plane[::step, ::step].astype(np.float32))

    def prediction_png(self, id: str, slice: int, view: PredictionView) -> bytes:
        window, step = view.within(Rect.whole(self._specimens.shape(id, slice)))
        values = self._predictions.probability(id, slice, view.scorer, window, step)
        # A fill alone would be lost under paint, above all to a colour-blind eye.
        contour = ndimage.binary_dilation(sampling.outlines(values > 0.5), np.ones((2, 2), bool))
        return to_png(np.maximum(PREDICTION_FILL * values, contour), 0, 1, "highlight")

    def _plane(self, id: str, slice: int) -> np.ndarray:
        self._specimens.shape(id, slice)  # a deleted specimen must not live on in the cache
        return self._keep((id, slice), lambda: npy.loads(self._specimens.get(id, "image", slice)))

    def _look_up(self, id: str, slice: int, revision: str | None) -> tuple[Rect, int, str]:
        with self._store.db.read() as db:
            row = IMAGE.fetch(db, id)
        if slice > min(row.slices_done, row.slices - 1):
            raise NotFoundError(f"the session has not begun slice {slice}")
        instrument = row.settings["instrument"]
        frame = Rect(0, instrument["height"], 0, instrument["width"])
        revision = "final" if slice < row.slices_done else f"r{revision or revision_of(row)}"
        return frame, row.settings["full_scans"], revision

    def _keep[Kept: (bytes, np.ndarray)](self, key: Hashable, make: Callable[[], Kept]) -> Kept:
        with self._lock:
            value = self._kept.get(key)
        if value is None:
            value = make()
            with self._lock, suppress(ValueError):  # it is larger than the whole cache
                self._kept[key] = value
        return value


def _bytes_of(value: bytes | np.ndarray) -> int:
    return len(value) if isinstance(value, bytes) else value.nbytes


def _fitting_step(window: Rect) -> int:
    return 2 ** max(0, math.ceil(math.log2(max(window.shape) / SAMPLE_SIDE)))


def _corner(frame: Rect) -> Rect:
    return Rect(0, min(frame.bottom, SAMPLE_SIDE), 0, min(frame.b, SAMPLE_SIDE))


def _shrink(plane: np.ndarray, view: View) -> np.ndarray:
    window, step = view.within(Rect.whole(plane.shape))
    cell = 1 if step % 2 else 2
    return bin_mean(plane[window.area][:: step // cell, :: step // cell], cell)


def _levels(sample: np.ndarray) -> Levels:
    if not (known := sample[~np.isnan(sample)]).size:
        return Levels(low=None, high=None)
    low, high = np.percentile(known, [0.5, 99.5]).tolist()
    return Levels(low=low, high=high if high > low else low + 1)


def _grey(values: np.ndarray, view: View, measure: Callable[[], Levels]) -> bytes:
    return to_png(values, *_range(view, measure), "gray")


def _range(view: View, measure: Callable[[], Levels]) -> tuple[float, float]:
    low, high = view.low, view.high
    if low is None or high is None:
        levels = measure()
        low, high = levels.low if low is None else low, levels.high if high is None else high
    return low or 0, high or 0

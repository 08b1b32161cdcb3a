"""The scan-weighted mean of answers over a window of a slice."""

import numpy as np

from services.core.geometry import Rect

BAND = 96  # rows at a time, so that the temporary arrays stay in the cache


class Canvas:
    def __init__(self, window: Rect) -> None:
        self.window = window
        self.total = np.zeros(window.shape, np.float64)
        self.scans = np.zeros(window.shape, np.int32)

    def add(
        self, rect: Rect, pixels: np.ndarray | None, scans: int, mask: np.ndarray | None
    ) -> None:
        """Merge the mean of `scans` passes over `rect`. Without pixels, only count the dose."""
        if (shared := rect.overlap(self.window)) is None:
            return
        source, target = shared.within(rect).area, shared.within(self.window).area
        self.scans[target] += scans if mask is None else mask[source] * np.int32(scans)
        if pixels is None:
            return
        for top in range(0, shared.shape[0], BAND):
            rows = np.s_[top : top + BAND]
            lit = pixels[source][rows]
            if mask is not None:
                lit = np.where(mask[source][rows], lit, 0)
            self.total[target][rows] += lit.astype(np.float64) * scans

    def image(self, part: Rect | None = None) -> np.ndarray:
        """Float32, and 0 where nothing was scanned. `part` is counted from the window's corner."""
        area = part.area if part else ...
        scans = np.maximum(self.scans[area], 1)
        mean = self.total[area] / scans
        return mean.astype(np.float32)

"""The scan-weighted mean of answers over a window of a slice."""

import numpy as np

from services.geometry import Rect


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
        lit = ... if mask is None else mask[source]
        self.scans[target][lit] += scans
        if pixels is not None:
            self.total[target][lit] += pixels[source][lit].astype(np.float64) * scans

    def image(self, part: Rect | None = None) -> np.ndarray:
        """Float32, and 0 where nothing was scanned. `part` is counted from the window's corner."""
        area = part.area if part else ...
        return (self.total[area] / np.maximum(self.scans[area], 1)).astype(np.float32)

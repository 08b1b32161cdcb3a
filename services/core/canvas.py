"""The scan-weighted mean of answers over a window of a slice."""

import numpy as np

from services.core.geometry import Rect, bin_with

BAND = 2**18  # pixels at a time, so that the temporary arrays stay in the cache


class Canvas:
    def __init__(self, window: Rect) -> None:
        self.window = window
        self.total = np.zeros(window.shape, np.float64)
        self.scans = np.zeros(window.shape, np.int32)
        self._binned: dict[int, tuple[np.ndarray, float, np.ndarray]] = {}

    def add(
        self, rect: Rect, pixels: np.ndarray | None, scans: int, mask: np.ndarray | None
    ) -> None:
        """Merge the mean of `scans` passes over `rect`. Without pixels, only count the dose."""
        if (shared := rect.overlap(self.window)) is None:
            return
        self._binned.clear()
        source, target = shared.within(rect).area, shared.within(self.window).area
        for rows in _bands(shared.shape):
            lit = ... if mask is None else mask[source][rows]
            self.scans[target][rows][lit] += scans
            if pixels is not None:
                self.total[target][rows][lit] += pixels[source][rows][lit] * np.float64(scans)

    def binned(self, cell: int) -> tuple[np.ndarray, float, np.ndarray]:
        """Each cell's grey less a common level, that level, and the scans in each cell.

        The level lets float32 hold a narrow range of large values.
        """
        if cell not in self._binned:
            scans, grey = (bin_with(np.add, each, cell) for each in (self.scans, self.total))
            grey /= np.maximum(scans, 1)
            grey -= (level := float(grey.mean()))
            self._binned[cell] = grey.astype(np.float32), level, scans
        return self._binned[cell]

    def image(self, part: Rect | None = None) -> np.ndarray:
        """Float32, and 0 where nothing was scanned. `part` is counted from the window's corner."""
        area = part.area if part else ...
        total, scans = self.total[area], self.scans[area]
        mean = np.zeros(total.shape, np.float32)
        for rows in _bands(mean.shape):
            np.divide(total[rows], np.maximum(scans[rows], 1), out=mean[rows], casting="same_kind")
        return mean


def _bands(shape: tuple[int, ...]) -> list[slice]:
    rows = max(BAND // max(shape[1], 1), 1)
    return [slice(top, top + rows) for top in range(0, shape[0], rows)]

"""Finds the areas of a noisy survey that have no detail."""

import numpy as np
from scipy import ndimage

from dwellwise.wire.instruments import Capabilities
from services.core.canvas import Canvas
from services.core.geometry import bin_mean
from services.numerics import bins

WINDOW = 13  # bins a side
FLAT = 0.1  # of the usual detail
LEAST = 0.25  # brain tissue keeps this much of it in any window
FEWEST_WINDOWS = 12
SURE = 5.0  # standard errors
CLIPPED = 0.45  # of an area's pixels; noise alone clips up to a third of bright resin


class Detail:
    """Of one sector, in detector units."""

    def __init__(self, canvas: Canvas) -> None:
        self.both, self.seen = both, seen = bins.of_canvas(canvas)
        self.grey = both.mean(0)
        self._detail, self._noise = bins.detail(both, seen).prod(0), bins.noise_variance(both)
        self._energy = bins.local_mean(self._detail, seen, WINDOW)
        self._error = bins.local_mean(self._noise, seen, WINDOW) / WINDOW
        shows = seen & (self._energy > SURE * self._error) & (self._energy > 1e-12 * both[0] ** 2)
        # Structure may be too faint to show in a window, and still show over the whole sector.
        is_faint = self._detail[seen].sum() > SURE * np.linalg.norm(self._noise[seen]) / 1.7
        self.usual = 0.0
        """The tissue's, or 0 if there is none."""
        if np.count_nonzero(shows) >= WINDOW**2 or is_faint:
            self.usual = bins.usual(self._energy, shows if shows.any() else seen)
        self.contrast = (self.usual / bins.DETAIL_SHARE) ** 0.5

    def within(self, area: np.ndarray) -> float:
        """As a share of the usual, and without the area's own edge."""
        return float(bins.detail(self.both, area).prod(0)[area].mean()) / self.usual

    def flats(self, known: np.ndarray) -> list[np.ndarray]:
        """Noise often makes pale tissue look flat, so all but the `known` ones must be proved."""
        most = FLAT * self.usual
        centres = self.seen & (self._energy < most) & (self._error < 1.5 * most)

        def is_flat(area: np.ndarray) -> bool:
            core = bins.grown(area, -1)
            error = self._error[core].mean() * WINDOW / core.sum() ** 0.5
            is_proved = self._detail[core].mean() + SURE * error < LEAST * self.usual
            is_proved &= self._detail[bins.grown(area, -4)].mean() < most / 2
            is_wide = np.count_nonzero(centres & area) >= FEWEST_WINDOWS
            return bool(is_wide and (is_proved or known[area].mean() > 0.5))

        found = filter(is_flat, bins.areas(bins.grown(centres, WINDOW // 2)))
        return [self._outlined(area, centres & area) for area in found]

    def _outlined(self, area: np.ndarray, core: np.ndarray) -> np.ndarray:
        """A window places the edge only roughly, and the area's own grey places it well."""
        away = np.abs(self.grey - bins.slow_mean(self.grey, core, 4))
        noise = (self._noise[core].mean() / 2) ** 0.5
        is_alike = bins.local_mean(away, self.seen, 3) < 1.3 * noise + 0.1 * self.contrast
        is_alike = bins.grown(bins.grown(is_alike & bins.grown(area, 3), -1), 1)
        inner = bins.grown(area, -4)
        found = ndimage.binary_propagation(inner, mask=is_alike | inner)
        return bins.grown(bins.grown(found, 2), -2) & self.seen

    def is_blank(self, canvas: Canvas, noise: float) -> bool:
        """Whether all of it has far less detail than tissue with this `Levels.noise` would."""
        if not self.seen.any():
            return False
        scans = canvas.scans.mean(where=canvas.scans > 0) * bins.BIN_PX**2 / 2
        variance, detail = self._noise[self.seen].mean(), self._detail[self.seen]
        usual = bins.DETAIL_SHARE * variance * scans / noise**2
        return bool(detail.mean() + SURE * variance / detail.size**0.5 < FLAT * usual / 4)


def clipped(canvas: Canvas, instrument: Capabilities) -> np.ndarray:
    """The bins that lie at an end of the detector's range."""
    scanned = canvas.scans[:: bins.BIN_PX, :: bins.BIN_PX] > 0
    if instrument.detector_range is None:
        return np.zeros_like(scanned)
    # Every second row and column tells it as well.
    total, scans = canvas.total[::2, ::2], canvas.scans[::2, ::2]
    low, high = (scans * np.float64(end) for end in instrument.detector_range)
    shares = [bin_mean(each, bins.BIN_PX // 2) for each in (total <= low, total >= high)]
    return scanned & (bins.local_mean(np.array(shares), scanned, 5).max(0) > CLIPPED)

"""Takes slow changes of brightness and contrast out of a view, such as charging causes.

Tissue has slow changes of its own, which are a clue to targets. So only what goes beyond them is
taken out, and an even frame stays almost as it is.
"""

import numpy as np

from services.numerics import bins
from services.numerics.scorers.views import View

BRIGHTNESS_BINS, CONTRAST_BINS = 4, 6  # the standard deviations of the Gaussians
OWN_BRIGHTNESS = 0.7  # in units of contrast; 98% of brain tissue stays within it
OWN_CONTRAST = (0.75, 1.3)
MOST_GAIN = 2.0
EMPTY = 0.3  # of the usual detail
BIN_SHARE = 0.69  # of a tissue's variance, in what `Shading.levels` measures


class Shading:
    """A view's slow brightness and its slow detail, on bins."""

    def __init__(self, view: View) -> None:
        self._view, self._both = view, bins.halves(view.pixels)
        self._seen = seen = bins.wholly(view.seen)
        energy = bins.slow_mean(bins.detail(self._both, seen).prod(0), seen, CONTRAST_BINS)
        self._detail = np.maximum(energy, 1e-6) / max(bins.usual(energy, seen), 1e-6)

    def levels(self) -> tuple[float, float]:
        """The tissue's own mean and contrast, which shading and empty areas would distort."""
        if not (tissue := self._seen & (self._detail > EMPTY)).any():
            return 0.0, 1.0
        slow = bins.slow_mean(self._both.mean(0), tissue, BRIGHTNESS_BINS)
        quick, slow = max((self._both - slow).prod(0)[tissue].mean(), 1e-4), slow[tissue]
        mean, contrast = np.median(slow), np.sqrt(quick / BIN_SHARE)
        for _ in range(3):
            own = np.clip(slow - mean, -OWN_BRIGHTNESS * contrast, OWN_BRIGHTNESS * contrast)
            mean, contrast = mean + own.mean(), np.sqrt((quick + own.var()) / BIN_SHARE)
        return float(mean), float(np.clip(contrast, 0.3, 3))

    def evened(self, mean: float, contrast: float) -> View:
        """In units of this contrast, about this mean."""
        slow = (bins.slow_mean(self._both.mean(0), self._seen, BRIGHTNESS_BINS) - mean) / contrast
        own = np.sqrt(self._detail)
        gain = np.clip(np.clip(own, *OWN_CONTRAST) / own, 1 / MOST_GAIN, MOST_GAIN)
        offset = np.clip(slow, -OWN_BRIGHTNESS, OWN_BRIGHTNESS) - gain * (slow + mean / contrast)
        pixels, variance = self._view
        gain, offset = (bins.interpolated(each, pixels.shape) for each in (gain / contrast, offset))
        return View(pixels * gain + offset, variance * gain**2)


def evened(view: View) -> View:
    shading = Shading(view)
    return shading.evened(*shading.levels())

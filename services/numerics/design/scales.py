"""The model of one MR slice, with every scale set from the lines that were measured."""

from dataclasses import dataclass

import numpy as np
from scipy import fft
from scipy.ndimage import gaussian_filter

from services.numerics.design.fourier import Lines, to_image
from services.numerics.design.model import Model
from services.numerics.design.operators import Array, Differences, ImaginarySteps, squares
from services.numerics.design.potentials import Laplace
from services.numerics.design.wavelets import Wavelets

BRIGHT = 99.5  # the percentile of magnitudes that counts as 1; the figures below are in that unit
LEAST_NOISE = 0.01
QUIET = 0.1  # the share of an image that is taken to hold nothing but noise
DARK = 0.01  # a pixel under this has no phase of its own, and takes the image's
LEAST_VARIATION = 0.01
NEIGHBOURHOOD = 1.0  # pixels
# The likeliest τ for a known variation is 2 over it. But an estimate lacks the detail that is yet
# to be measured, and the variational bound is too sure of itself.
TAU = 0.2
WAVELET_TAU = 1.0
REALNESS = 0.6  # finer detail than the central band's follows the smooth phase less closely
LEAST_IMAGINARY = 0.03  # of the variation


@dataclass(frozen=True)
class Prior:
    """What is assumed besides sparse gradients."""

    smooth_phase: bool = True
    """Lets a line stand in for its mirror image."""
    wavelets: bool = False


def brightness(kspace: Array, mask: Array) -> float:
    """The unit of the image, in the data's own. One that is all zero has unit 1."""
    magnitudes = np.abs(to_image(kspace * mask[:, None]))
    # The maximum matters only for a few bright points in the dark.
    return float(max(np.percentile(magnitudes, BRIGHT), magnitudes.max() / 20)) or 1.0


def central_band(kspace: Array, mask: Array) -> Array:
    """The widest run of measured lines that is symmetric about the centre."""
    centre = len(mask) // 2
    both = mask[centre + 1 :] & mask[:centre][::-1][: len(mask) - centre - 1]
    half = int(np.cumprod(both).sum())
    return kspace * (mask & (abs(np.arange(len(mask)) - centre) <= half))[:, None]


def noise_level(band: Array) -> float:
    """σ of each part, from the quietest places in an image of the band's outer ends.

    Anatomy's fine detail is confined to its edges there, and noise is everywhere.
    """
    rows, edge = band[band.any(axis=1)], max(band.shape[1] // 8, 1)
    if len(rows) == 0:
        return 0.0
    window = np.outer(np.hanning(len(rows) + 2)[1:-1], np.hanning(edge + 2)[1:-1])
    ends = np.stack([rows[:, :edge], rows[:, -edge:]])
    magnitudes = np.abs(fft.fft2(ends * window)) / np.linalg.norm(window)
    return float(np.quantile(magnitudes, QUIET) / np.sqrt(-2 * np.log1p(-QUIET)))  # Rayleigh's


def smooth_phase(band: Array) -> Array:
    """The phase of the band's image, blurred as much along the readout as across it."""
    reach = (band.any(axis=1).sum() // 2 + 1) / len(band)
    offsets = (fft.fftshift(fft.fftfreq(side)) / reach for side in band.shape)
    down, along = (np.cos(np.pi / 2 * np.minimum(abs(k), 1)) ** 2 for k in offsets)
    low = to_image(band * np.outer(down, along).astype(band.real.dtype))
    return np.angle(low + DARK * np.exp(1j * np.angle(low.sum())))


def variation(image: Array) -> Array:
    return np.sqrt(squares(Differences().apply(image)))


def local_tau(image: Array) -> Array:
    """τ for each pixel, from the variation around it in the latest estimate.

    One τ for air and anatomy alike makes the posterior nearly stationary. No line then tells of its
    neighbours, and the design collapses to low-pass.
    """
    return TAU / (gaussian_filter(variation(image), NEIGHBOURHOOD, mode="wrap") + LEAST_VARIATION)


class Scales:
    """For k-space in units of `brightness`."""

    def __init__(self, kspace: Array, mask: Array, prior: Prior) -> None:
        band, self._prior = central_band(kspace, mask), prior
        self.lines = Lines(kspace, mask, max(noise_level(band), LEAST_NOISE))
        if prior.smooth_phase:
            self._across = ImaginarySteps(smooth_phase(band))
            image = to_image(band)
            whole, part = variation(image).sum(), np.sqrt(squares(self._across.apply(image))).sum()
            share = float(part / whole) if whole else 1.0
            self._realness = REALNESS / (share + LEAST_IMAGINARY)

    def potentials(self, tau: Array) -> list[Laplace]:
        potentials = [Laplace(Differences(), tau)]
        if self._prior.smooth_phase:
            potentials.append(Laplace(self._across, self._realness * tau))
        if self._prior.wavelets:
            potentials.append(Laplace(Wavelets(), WAVELET_TAU))
        return potentials

    def model(self, tau: Array) -> Model:
        return Model(self.lines, self.potentials(tau))

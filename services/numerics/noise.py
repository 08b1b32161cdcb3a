"""The paper's detector noise (section 5.4.1)."""

import numpy as np
lazy from scipy import signal  # it would add a tenth to the server's start

from dwellwise.wire.instruments import Noise


def paper_noise(image: np.ndarray) -> Noise:
    """σ = 0.5 μ + 52 on 8-bit grey levels; any other image's range stands for 0 to 255.

    That range is twice the span of the middle 94% of its pixels, leaving out those at its very
    lowest and highest value. So no border, data bar or hot pixel can stretch it.
    """
    noise = Noise()
    if image.dtype == np.uint8:
        return noise
    inner = image[(image > image.min()) & (image < image.max())]
    low, high = np.quantile(inner.astype(float), [0.03, 0.97]) if inner.size else (0.0, 0.0)
    darkest, span = low - (high - low) / 2, 2 * (high - low)
    if not span:  # a phantom of two or three grey levels
        darkest, span = float(image.min()), float(image.max()) - float(image.min())
    return Noise(intercept=float(noise.intercept * span / 255 - noise.slope * darkest))


def scan_sigma(truth: np.ndarray, noise: Noise) -> np.ndarray:
    """One scan's standard deviation at each pixel."""
    return np.maximum(noise.slope * truth.astype(np.float32, copy=False) + noise.intercept, 0)


def noisy_mean(
    truth: np.ndarray, scans: int | np.ndarray, noise: Noise, rng: np.random.Generator
) -> np.ndarray:
    """The float32 mean of `scans` passes over `truth`."""
    grain = rng.standard_normal(truth.shape, np.float32)
    if rho := noise.line_correlation:
        fresh = np.sqrt(1 - rho**2)
        grain[..., 0] /= fresh  # the first column has no neighbour to take variance from
        grain = signal.lfilter([fresh], [1, -rho], grain).astype(np.float32)
    return (truth + scan_sigma(truth, noise) * grain / np.sqrt(scans, dtype="f4")).astype("f4")

"""A simulated scanner's k-space: a phantom or an uploaded slice, with noise."""

import numpy as np

from dwellwise.wire.kspace import SimulatedScanner
from services.numerics.design.fourier import to_kspace
from services.numerics.design.operators import shaped
from services.numerics.design.scales import brightness

# Shepp and Logan's head, in Toft's contrast: level, half axes, centre and tilt in degrees.
ELLIPSES = (
    (1.0, 0.69, 0.92, 0, 0, 0),
    (-0.8, 0.6624, 0.874, 0, -0.0184, 0),
    (-0.2, 0.11, 0.31, 0.22, 0, -18),
    (-0.2, 0.16, 0.41, -0.22, 0, 18),
    (0.1, 0.21, 0.25, 0, 0.35, 0),
    (0.1, 0.046, 0.046, 0, 0.1, 0),
    (0.1, 0.046, 0.046, 0, -0.1, 0),
    (0.1, 0.046, 0.023, -0.08, -0.605, 0),
    (0.1, 0.023, 0.023, 0, -0.606, 0),
    (0.1, 0.023, 0.046, 0.06, -0.605, 0),
)


def phantom(height: int, width: int) -> np.ndarray:
    """A head, under a phase such as an uneven field leaves."""
    y, x = np.meshgrid(np.linspace(1, -1, height), np.linspace(-1, 1, width), indexing="ij")
    image = np.zeros((height, width))
    for level, across, up, x0, y0, tilt in ELLIPSES:
        turned = (x - x0 + 1j * (y - y0)) * np.exp(-1j * np.radians(tilt))
        image += level * (np.hypot(turned.real / across, turned.imag / up) <= 1)
    return image * np.exp(1j * (0.7 + 0.5 * x + 0.4 * y**2))


def full_scan(subject: np.ndarray | None, scanner: SimulatedScanner, seed: int) -> np.ndarray:
    """Every line at once, so that a line's noise does not depend on when it is asked for.

    `subject` is a slice's k-space. Left out, the scanner holds the phantom.
    """
    kspace = to_kspace(phantom(scanner.height, scanner.width)) if subject is None else subject
    noise = shaped(np.random.default_rng(seed).normal(size=2 * kspace.size), kspace)
    return kspace + scanner.noise * brightness(kspace, np.ones(len(kspace), bool)) * noise

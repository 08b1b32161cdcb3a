"""The paper's noise model (section 5.4.1), σ = slope × μ + intercept, fitted to measured noise."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dwellwise.wire.instruments import Noise
from services.calibration.residuals import Residuals
from services.calibration.result import Calibration
from services.core.errors import InvalidError
from services.numerics.noise import scan_sigma

BINS = 16
FEWEST_BINS = 4
MOST_CLIPPED = 0.02  # clipping this share of a Gaussian lowers its σ by about 2%
MOST_CORRELATION = 0.95  # that `Noise` takes


class Curve(NamedTuple):
    """One field's noise for one scan, in bins of grey level that hold equally many pixels."""

    levels: np.ndarray
    sigmas: np.ndarray
    line_correlation: float


def noise_curve(found: Residuals, scans: float) -> Curve:
    """`scans` is how many scans the fast image is worth."""
    level, noise, clipped = (each.ravel() for each in found)
    bins = np.array_split(np.argsort(level), BINS)
    bins = [each for each in bins if clipped[each].mean() <= MOST_CLIPPED]
    if len(bins) < FEWEST_BINS:
        raise InvalidError(
            f"{clipped.mean():.0%} of the fast scan is clipped to black or white, which hides its "
            "noise; lower the contrast, or dwell longer"
        )
    products = found.noise[:, 1:] * found.noise[:, :-1]
    along_lines = products.mean() / noise.var()
    return Curve(
        np.array([level[each].mean() for each in bins]),
        np.array([noise[each].std() for each in bins]) * np.sqrt(scans),
        float(along_lines),
    )


def fit_noise(curves: Sequence[Curve]) -> Noise:
    """Least squares on relative error, so that dark levels count as much as bright ones."""
    levels = np.concatenate([curve.levels for curve in curves])
    sigmas = np.concatenate([curve.sigmas for curve in curves])
    slope, intercept = np.polyfit(levels, sigmas, 1, w=1 / sigmas)
    if slope < 0:  # `Noise` cannot fall with the grey level
        slope, intercept = 0, np.average(sigmas, weights=sigmas**-2)
    correlation = np.mean([curve.line_correlation for curve in curves]).clip(0, MOST_CORRELATION)
    return Noise(slope=slope, intercept=intercept, line_correlation=correlation)


def prediction_error(noise: Noise, curve: Curve) -> float:
    """The predicted root-mean-square noise over the measured one, less 1."""
    predicted = scan_sigma(curve.levels, noise)
    return float(np.linalg.norm(predicted) / np.linalg.norm(curve.sigmas) - 1)


def summarise(curves: Sequence[Curve], dtype: np.dtype, scan_time_ns: float | None) -> Calibration:
    held_out = [
        abs(prediction_error(fit_noise([*curves[:index], *curves[index + 1 :]]), curve))
        for index, curve in enumerate(curves if len(curves) > 1 else ())
    ]
    return Calibration(
        noise=fit_noise(curves),
        scan_time_ns=scan_time_ns,
        pixel_type=dtype.name,
        grey_range=(min(c.levels[0] for c in curves), max(c.levels[-1] for c in curves)),
        held_out_error=max(held_out, default=None),
    )

"""Questions for information: the paper's gain G, counted for each block of an interval."""

from functools import cache

import numpy as np
from scipy import interpolate, special

from services.numerics.channels.answers import Gaussian
from services.numerics.channels.information import QuestionType

LOG_ODDS = np.linspace(-13, 13, 53)
SEPARATIONS = np.linspace(0, 8, 41)


@cache
def _information() -> interpolate.RegularGridInterpolator:
    types = [QuestionType(Gaussian(0, 1, d, 1), 0, 0) for d in SEPARATIONS]
    table = np.maximum([each.information(special.expit(LOG_ODDS)) for each in types], 0)
    return interpolate.RegularGridInterpolator((SEPARATIONS, LOG_ODDS), table)


def rescan_information(log_odds: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """φ of a rescan that raises the separation of a block's channel from `before` to `after`.

    A scorer repeats its mistakes on the same tissue, so a rescan is no independent answer. The
    squared separations of independent Gaussian channels add up, and only their difference is news.
    """
    news = np.sqrt(np.maximum(after**2 - before**2, 0))
    inside = np.minimum(news, SEPARATIONS[-1]), np.clip(log_odds, LOG_ODDS[0], LOG_ODDS[-1])
    return _information()(inside)

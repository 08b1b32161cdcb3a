"""A posterior per location: one byte of log-odds for each cell of pixels."""

from collections.abc import Mapping

import numpy as np
from scipy import special

from services.core.arrays import Arrays
from services.core.geometry import unbin

LOG_ODDS_STEP = 0.1  # so a byte spans probabilities from 3e-6 to 1 - 3e-6


def quantise(log_odds: np.ndarray) -> np.ndarray:
    return np.clip(np.rint(log_odds / LOG_ODDS_STEP), -127, 127).astype(np.int8)


def dequantise(codes: np.ndarray) -> np.ndarray:
    return codes * np.float32(LOG_ODDS_STEP)


# Indexed by a code. A negative one counts from the end, where its unsigned byte would point.
PROBABILITIES = special.expit(dequantise(np.arange(256).astype(np.int8)))


def probabilities(codes: np.ndarray) -> np.ndarray:
    return PROBABILITIES.take(codes.view(np.uint8))


def census(codes: np.ndarray) -> np.ndarray:
    """The share of the area at each of `PROBABILITIES`."""
    return np.bincount(codes.view(np.uint8).ravel(), minlength=256) / codes.size


def to_arrays(log_odds: np.ndarray, cell: int) -> Arrays:
    """The arrays of a `Step.posterior` that the API draws as the slice's posterior."""
    return {"map": quantise(log_odds), "cell": np.array(cell)}


def probability(posterior: Mapping[str, np.ndarray], shape: tuple[int, int]) -> np.ndarray:
    return unbin(probabilities(posterior["map"]), int(posterior["cell"]), shape)

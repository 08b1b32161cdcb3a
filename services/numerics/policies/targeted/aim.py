"""Where rescans have landed of late, and so where the next ones are worth aiming.

A steady drift is aimed ahead of, and only its spread costs a margin. The record is kept in the
session's tally, as all sectors drift together.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from services.numerics import filters
from services.numerics.policies.base import Answer
from services.numerics.policies.targeted.topups import SURVEY
from services.numerics.scorers.views import CELL

LEARNING = 0.25  # how much of the record each step with rescans replaces
NEGLIGIBLE = 0.02  # a share of the rescans


def landings(tally: Mapping[str, float], drift_px: int) -> np.ndarray:
    """For rows and for columns, the share of rescans at each shift within ±`drift_px`."""
    known = _recorded(tally, drift_px)
    prior = drift_px + 1 - np.abs(np.arange(-drift_px, drift_px + 1))  # the declared is the worst
    return known + (1 - known.sum(1, keepdims=True)) * prior / prior.sum()


def learnt(
    tally: Mapping[str, float], answers: Sequence[Answer], drift_px: int
) -> dict[str, float]:
    """What these answers add to the tally."""
    counts = np.zeros((2, 2 * drift_px + 1))
    for answer in answers if drift_px else ():
        if answer.shift is not None and answer.ask.k != SURVEY:
            at = np.clip(answer.shift, -drift_px, drift_px) + drift_px
            counts[[0, 1], at] += answer.ask.pixel_scans
    if not counts.any():
        return {}
    change = LEARNING * (counts / counts.sum(1, keepdims=True) - _recorded(tally, drift_px))
    return dict(zip(_names(drift_px), change.ravel().tolist(), strict=True))


def aimed(p: np.ndarray, landings: np.ndarray) -> np.ndarray:
    """The chance that a rescan which is aimed at each cell meets a target."""
    drift_px = landings.shape[1] // 2
    reach = -(-drift_px // CELL)
    cells, shifts = np.arange(-reach, reach + 1), np.arange(-drift_px, drift_px + 1) / CELL
    kernels = landings @ np.maximum(1 - np.abs(shifts[:, None] - cells), 0)
    kernels[kernels < np.minimum(NEGLIGIBLE, kernels.max(1, keepdims=True) / 2)] = 0
    return filters.correlated(p, *kernels / kernels.sum(1, keepdims=True)) if reach else p


def _recorded(tally: Mapping[str, float], drift_px: int) -> np.ndarray:
    return np.reshape([tally.get(name, 0.0) for name in _names(drift_px)], (2, -1))


def _names(drift_px: int) -> list[str]:
    shifts = range(-drift_px, drift_px + 1)
    return [f"landed_{axis}{shift:+}" for axis in ("rows", "columns") for shift in shifts]

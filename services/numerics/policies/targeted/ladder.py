"""Top-ups for an instrument that scans masks: one command a rung, on ever fewer pixels."""

import math

import numpy as np

from services.numerics.policies.targeted.pricing import Price

# Shares of the full dose. More rungs fit the dose to the posterior, but each costs a command.
LADDERS = (
    (1,),
    (0.15, 1),
    (0.5, 1),
    (0.1, 0.5, 1),
    (0.03, 0.13, 0.5, 1),
    (0.025, 0.07, 0.2, 0.5, 1),
)
FEWEST_TO_REGISTER = 5  # scans


def rungs(shares: tuple[float, ...], survey: int, full: int) -> np.ndarray:
    """The doses that a pixel can end with, from the survey's up."""
    return np.unique(
        [survey, *(math.ceil(s * full) for s in shares if s == 1 or s * full > 1.5 * survey)]
    )


def choose_ladder(
    census: np.ndarray, price: Price, survey: int, overhead: float, drifts: bool, is_ahead: bool
) -> np.ndarray:
    """`overhead` is a rung's cost in scans of the whole sector."""
    # A rung of a few scans is too faint to register, and would mislead the later ones.
    least = survey + FEWEST_TO_REGISTER * drifts
    ladders = [
        rungs(shares, survey, price.full_scans)
        for shares in LADDERS
        if 0.5 in shares or not is_ahead
    ]
    ladders = [each for each in ladders if len(each) <= 2 + is_ahead or each[1] >= least]
    return min(ladders, key=lambda doses: price.cost(census, doses) + overhead * len(doses))


def worth_climbing(p: np.ndarray, dose: np.ndarray, steps: np.ndarray, price: Price) -> np.ndarray:
    """The cells that gain from the first of the remaining steps, alone or with those after it."""
    doses, extra = np.arange(price.full_scans + 1)[:, None], np.cumsum(steps)
    saved = price.loss(doses) - price.loss(doses + extra)
    threshold = np.where(doses + extra <= price.full_scans, extra / np.maximum(saved, 1e-9), np.inf)
    least = threshold.min(1).astype(np.float32)
    cells = p > least.min()  # few are left to look their own dose up
    cells[cells] = p[cells] > least[np.broadcast_to(dose, p.shape)[cells]]
    return cells

"""What a dose is worth: the paper's λ, set from the posterior instead of by the user.

Costs are in scans of one pixel. A pixel with target probability p that ends with n scans costs
n + p · loss(n). The loss follows the error, which falls as 1/√n, so the best n goes as p^(2/3).
"""

from dataclasses import dataclass, replace

import numpy as np

from services.numerics.posteriors.maps import PROBABILITIES

# The paper's best row has 6.4% more error than the full dose, at a miss rate that we take as 3%.
EXCESS_ERROR_PER_MISS = 0.064 / 0.03
# A new block holds surprises that no held-out label showed. So plan to use only part of a limit,
# and count error dearer than speed at equal quality, cost × error², would have it. Boxes need none
# of that, as their corners hold a reserve of their own.
CAUTION = 0.9
MASK_POWER, BOX_POWER = 3.5, 2.0
OVER_BUDGET = "the time budget holds the dose below what the targets call for"


@dataclass(frozen=True)
class Price:
    full_scans: int
    error: float
    """Of a target pixel's error at the full dose."""
    miss: float
    """Of leaving a target pixel under half the full dose."""
    keeps_quality: bool = True
    """False if the time budget set it."""

    def loss(self, scans: np.ndarray) -> np.ndarray:
        relative_error = np.sqrt(self.full_scans / np.maximum(scans, 1))
        return self.error * relative_error + self.miss * (2 * scans < self.full_scans)

    def scaled(self, factor: float) -> Price:
        return replace(self, error=self.error * factor, miss=self.miss * factor)

    def cost(self, census: np.ndarray, doses: np.ndarray) -> float:
        """Per pixel, if each gets the best of `doses`."""
        return float(census @ (doses + np.outer(PROBABILITIES, self.loss(doses))).min(1))


def choose_price(
    census: np.ndarray,
    doses: np.ndarray,
    miss_rate: float,
    fixed: float,
    allowance: float,
    power: float,
) -> Price:
    """The price that is expected to be best in time and error, of those that keep the quality.

    `doses` end with the full dose, and `fixed` is the cost per pixel that they do not explain.
    """
    full = int(doses[-1])
    errors = full * np.geomspace(0.5, 2000, 56)[:, None]
    misses = errors * np.array([0, 0.5, 2])
    errors, misses = (each.reshape(-1, 1) for each in np.broadcast_arrays(errors, misses))
    relative_error, is_miss = np.sqrt(full / doses), 2 * doses < full
    losses = errors * relative_error + misses * is_miss
    chosen = (doses + PROBABILITIES[:, None] * losses[:, None]).argmin(2)
    targets = census * PROBABILITIES / (census @ PROBABILITIES)
    error, missed = relative_error[chosen] @ targets, is_miss[chosen] @ targets
    keeps_quality = (missed <= CAUTION * miss_rate) & (
        error - 1 <= CAUTION * EXCESS_ERROR_PER_MISS * miss_rate
    )
    keeps_quality[-1] = True  # the highest price stands in where none does
    cost = doses[chosen] @ census + fixed
    best = np.where(keeps_quality, cost * error**power, np.inf).argmin()
    if not (within_budget := cost[best] <= allowance):
        best = np.where(cost <= max(allowance, cost.min()), error, np.inf).argmin()
    return Price(full, errors[best].item(), misses[best].item(), within_budget)

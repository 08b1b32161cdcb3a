"""The dose that a block should end with. Finding a target does not yet image it."""

import numpy as np

from services.numerics.posteriors.maps import PROBABILITIES
from services.numerics.quality import GOOD_COVERAGE, GOOD_DOSE

SHARES = (0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1.0)  # of the full dose
# To save a command, a block may stop this far short of the full dose.
NEARLY_FULL = 0.85
# Held-out targets may use up half of what good quality allows. The rest is for new tissue.
LEAST_DOSE, LEAST_COVERAGE = (1 + GOOD_DOSE) / 2, (1 + GOOD_COVERAGE) / 2


class TopUps:
    """A block of target probability p that ends with n scans costs n + price · p · error(n)."""

    def __init__(self, target_census: np.ndarray, survey: int, full: int) -> None:
        """Takes the least price at which held-out targets would have had good quality."""
        self._full = full
        self._doses = np.unique(np.maximum(np.ceil(np.array([0, *SHARES]) * full), survey))
        for self._price in full * np.geomspace(2, 1e6, 200):
            wanted = self._wanted(PROBABILITIES)
            is_sharp = target_census @ self._error(wanted) <= LEAST_DOSE**-0.5
            if is_sharp and target_census @ (2 * wanted >= full) >= LEAST_COVERAGE:
                break

    def options(self, p: np.ndarray, doses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Scans to add, starting with none, and what each block gains by each, in scans."""
        wanted = self._wanted(p)
        scans = np.unique(np.append(0, np.maximum(wanted - doses, 0))).astype(int)
        after = doses[..., None] + scans
        gains = self._cost(p, doses[..., None]) - self._cost(p, after)
        # Costly commands may raise a block's dose, but never argue it away.
        least = np.minimum(wanted, NEARLY_FULL * self._full)[..., None]
        return scans, np.where((least <= after) & (after <= self._full), gains, -np.inf)

    def _error(self, doses: np.ndarray) -> np.ndarray:
        return np.sqrt(self._full / doses)

    def _cost(self, p: np.ndarray, doses: np.ndarray) -> np.ndarray:
        return doses + self._price * p[..., None] * self._error(doses)

    def _wanted(self, p: np.ndarray) -> np.ndarray:
        return self._doses[self._cost(p, self._doses).argmin(-1)]

"""A localisation's mathematics: its prior, its next question, when it stops, and its estimate."""

import numpy as np

from dwellwise.wire.localisations import (
    MAX_CONTINUOUS_QUESTIONS,
    MAX_INLINE_CELLS,
    MAX_QUESTIONS,
    CredibleSet,
    Estimate,
    LocalisationRequest,
)
from services.core.arrays import Arrays
from services.localisation.sensors import question_types
from services.numerics.policies.interval.greedy import Choice, choose
from services.numerics.posteriors.continuous import ContinuousPosterior
from services.numerics.posteriors.discrete import DiscretePosterior
from services.numerics.posteriors.intervals import IntervalPosterior, log_prior

U_TOLERANCE = 1e-6
COST_ROUNDING = 1e-12  # so that ten questions of cost 0.1 fit a budget of 1


class Search:
    def __init__(self, settings: LocalisationRequest) -> None:
        self._settings, self.types = settings, question_types(settings)

    def prior(self) -> IntervalPosterior:
        positions, prior = self._settings.positions, self._settings.prior
        side = positions or 1
        weights = np.array(prior.weights) if prior.weights else np.triu(np.ones((side, side)))
        logs = log_prior(weights, prior.absent)
        if positions:
            return DiscretePosterior(*logs)
        return ContinuousPosterior(*logs, np.linspace(0, 1, len(weights) + 1))

    def load(self, arrays: Arrays) -> IntervalPosterior:
        kind = DiscretePosterior if self._settings.positions else ContinuousPosterior
        return kind.from_arrays(arrays)

    def next(self, posterior: IntervalPosterior, answered: int, cost: float) -> Choice | str:
        """The next question, or the reason to stop."""
        stop, is_discrete = self._settings.stop, bool(self._settings.positions)
        if stop.entropy is not None and posterior.entropy() <= stop.entropy:
            return f"the entropy has fallen to {stop.entropy:g} bits"
        most = stop.questions or (MAX_QUESTIONS if is_discrete else MAX_CONTINUOUS_QUESTIONS)
        if answered >= most:
            return f"{most} questions are answered"
        left = np.inf if stop.cost is None else stop.cost * (1 + COST_ROUNDING) - cost
        choice = choose(self.types, lambda k: posterior.nearest(k.best_u) if k.cost <= left else [])
        if choice is None:
            return f"no question fits what is left of the cost of {stop.cost:g}"
        aim = min(self.types[choice.k - 1].best_u, 1 - posterior.absent)
        if not is_discrete and abs(choice.span.u - aim) > U_TOLERANCE:
            return "the interval is known as finely as floating-point numbers can divide it"
        return choice

    def coordinate(self, x: float) -> float:
        return int(x) if self._settings.positions else float(x)

    def estimate(self, posterior: IntervalPosterior, posterior_id: int) -> Estimate:
        low, high = posterior.bounds()
        start, end = posterior.best()
        # The centre of a diagonal cell's triangle is a third of the way in from either side.
        shares = (1 / 3, 2 / 3) if start == end else (0.5, 0.5)
        best = [
            self.coordinate(low[cell] + share * (high[cell] - low[cell]))
            for cell, share in zip((start, end), shares, strict=True)
        ]
        cells, absent, probability = posterior.credible(self._settings.credibility)
        rows, turns = np.nonzero(np.diff(cells, prepend=False, append=False))
        boxes = low[rows[::2]], high[rows[::2]], low[turns[::2]], high[turns[1::2] - 1]
        return Estimate(
            entropy=posterior.entropy(),
            absent=posterior.absent,
            best=(best[0], best[1]),
            credible=CredibleSet(
                probability=probability, boxes=np.transpose(boxes).tolist(), absent=absent
            ),
            mass=posterior.mass.tolist() if len(low) <= MAX_INLINE_CELLS else None,
            edges=None if self._settings.positions else [*low.tolist(), 1.0],
            posterior_id=posterior_id,
        )

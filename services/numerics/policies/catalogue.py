"""Builds the policy that a session's settings name."""

from dwellwise.wire.sessions import SessionSettings
from services.core.errors import InvalidError
from services.numerics.policies.base import Policy
from services.numerics.policies.interval.policy import IntervalPolicy
from services.numerics.policies.sparse.policy import SparsePolicy
from services.numerics.policies.targeted.policy import TargetedPolicy
from services.numerics.policies.uniform import UniformPolicy
from services.numerics.policies.watched import Watched
from services.numerics.scorers.base import Scorer
from services.numerics.scorers.neural import NeuralScorer


def make_policy(settings: SessionSettings, scorer: Scorer | None) -> Policy:
    if settings.policy == "uniform":
        return Watched(UniformPolicy(settings))
    if settings.policy == "sparse":
        return SparsePolicy(settings)
    if scorer is None:
        raise InvalidError(
            f"the {settings.policy} policy needs a scorer: train one with `dwellwise train` and "
            'name it in "scorer", or choose the uniform or the sparse policy'
        )
    if settings.policy == "interval":
        return Watched(IntervalPolicy(settings, scorer))
    if not isinstance(scorer, NeuralScorer):
        raise InvalidError(
            f"the targeted policy needs a neural scorer, not one of kind {scorer.kind}"
        )
    return Watched(TargetedPolicy(settings, scorer))

"""The default policy: a cheap survey, then dose where the posterior says that targets are."""

from services.policies.targeted.policy import TargetedPolicy

__all__ = ["TargetedPolicy"]

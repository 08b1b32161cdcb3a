"""The share of target pixels that a session has missed, from the sums of `audit.account`."""

from collections import Counter
from collections.abc import Mapping

from scipy import special

from dwellwise.wire.targeted import MissedShare

CALIBRATION_DOUBT = 0.5  # relative standard deviation of a prediction that no audit checks
SURPRISE = 0.025  # the share of targets that a new block may well hide from its scorer


def missed_share(sums: Mapping[str, float], tolerated: float) -> MissedShare | None:
    """The interval is a gamma's with the estimate's mean and variance.

    The sums of release 0.1.0 hold no `adapted_sectors`, and give the figures that they gave then.
    """
    tally: Mapping[str, float] = Counter(sums)
    covered, adapted = tally["covered_targets"], tally["adapted_sectors"]
    if not covered and not adapted:
        return None
    unaudited, skipped = tally["expected_elsewhere"], tally["expected_skipped"]
    missed = unaudited + (found := tally["audit_sum"])
    variance = (CALIBRATION_DOUBT * unaudited + tally["doubted"]) ** 2 + tally["audit_variance"]
    is_checked = tally["audit_patches"] > 0 or not (skipped or adapted)

    def share(cells: float) -> float:
        return cells / (cells + covered) if cells else 0.0

    def quantile(level: float, mean: float, variance: float) -> float:
        if not mean or not variance:
            return share(mean)
        return share(float(special.gammaincinv(mean**2 / variance, level)) * variance / mean)

    # A few clean patches prove little, so the top allows for one more find, as Fay and Feuer's
    # interval does. It stands for what one find would, or for a plausible surprise if that is less.
    # Targets run through many slices, so what was found may have been missed before, too.
    unseen = skipped
    if adapted:
        surprise = SURPRISE * tally["adapted_targets"] + tally["troubled"]
        unseen += found + surprise / (1 + surprise * tally["audit_reach"] / adapted)
    low = quantile(0.025, missed, variance)
    high = quantile(0.975, missed + unseen, variance + unseen**2)
    is_blind = bool(adapted) and not is_checked
    has_one_find = not adapted and tally["audit_finds"] > 0 and share(missed) > tolerated
    return MissedShare(
        estimate=share(missed + skipped * is_blind),
        low=low,
        high=1.0 if is_blind else high,
        predicted=share(unaudited + skipped),
        audited_patches=int(tally["audit_patches"]),
        checked=is_checked,
        flagged=tally["flags"] + tally["checks"] > 0 or low > tolerated or has_one_find,
    )

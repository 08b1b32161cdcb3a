"""How far a sector's recent slices bear its scorer out, and so how hard it is checked."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass, replace

import numpy as np

from services.core.arrays import Arrays

CALMING = 0.8  # how much of the alarm survives each slice
MEMORY = 0.95  # and how much of the evidence
FINDS = 1.5  # one find may be one hard target; a second within 13 slices is a pattern
RESCUE = 0.6  # of a find, for a slice on which only the last slice brought a target its dose
OVERLOOKED = ("audit_sum", "expected_elsewhere", "rescued_targets")


@dataclass(frozen=True)
class Trust:
    alarm: float = 1.0
    """Raises the audit: at the start of a run, after a find, and after any change."""
    finds: float = 0.0
    missed: float = 0.0
    covered: float = 0.0
    """Recent sums of the audit's finds, and of target cells."""
    is_lost: bool = False
    """The sector then gets the full dose, until that shows that adapting would have done."""
    is_cleared: bool = False
    """It has shown so, and the audit has found nothing since."""

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Trust:
        return cls(*arrays["trust"].tolist()) if "trust" in arrays else cls()

    def to_arrays(self) -> Arrays:
        return {"trust": np.array(astuple(self), float)}

    def after(self, tally: Mapping[str, float], trouble: float, tolerated: float) -> Trust:
        """`trouble` is from 0 to 1."""
        is_rescue = tally["rescued_targets"] > 0
        finds = MEMORY * self.finds + tally["audit_finds"] + RESCUE * is_rescue
        missed = MEMORY * self.missed + sum(tally[name] for name in OVERLOOKED)
        covered = MEMORY * self.covered + tally["covered_targets"]
        has_find = tally["audit_finds"] > 0 or is_rescue
        return Trust(
            alarm=max(CALMING * self.alarm, trouble, tally["audit_finds"] > 0, RESCUE * is_rescue),
            finds=finds,
            missed=missed,
            covered=covered,
            is_lost=has_find and finds > FINDS and missed > tolerated * (missed + covered),
            is_cleared=self.is_cleared and not has_find,
        )

    def checked(self, has_passed: bool) -> Trust:
        """After a slice at the full dose."""
        return Trust(is_cleared=True) if has_passed else replace(self, is_lost=True)

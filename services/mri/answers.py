"""Checks lines of k-space on their way in."""

import numpy as np

from services.core.arrays import parse_npy, require_finite
from services.core.errors import InvalidError
from services.numerics.design.sequence import Belief

LOUDEST = 1000  # times the centre's peak; real lines are under 1, and spikes not far over


def parse_lines(body: bytes, shape: tuple[int, int], last: Belief | None) -> np.ndarray:
    values = parse_npy(body, shape, "the answer", kinds="biufc")
    if values.dtype.kind != "c":
        raise InvalidError(f"the answer has dtype {values.dtype}, but k-space is complex")
    magnitudes = np.abs(values.astype(np.clongdouble))
    require_finite(magnitudes, "the answer")
    peak = float(magnitudes.max())
    if last is None and peak < np.finfo(np.float32).tiny:
        raise InvalidError("the centre of k-space holds no signal; is the receiver on?")
    if last and (ratio := peak / float(last.unit * np.abs(last.kspace).max())) > LOUDEST:
        raise InvalidError(
            f"the answer is {ratio:.3g} times as strong as any line before; "
            "send every line in the same units"
        )
    return values

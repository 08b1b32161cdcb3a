"""The best set of intervals on every strip at once."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np


class Run(NamedTuple):
    strip: int
    a: int
    b: int
    """Included."""
    option: int
    gain: float


def best_runs(gains: np.ndarray, command: float) -> Iterator[Run]:
    """Disjoint intervals of the greatest total gain, each paying `command` (Viterbi).

    `gains[strip, block, option]` is what a block gains by an option. Option 0 is to ask nothing,
    which needs no command and gives no run.
    """
    strips, blocks, options = gains.shape
    opening = np.append(0, np.full(options - 1, command))
    best = np.tile(-opening, (strips, 1))
    came_from = np.empty(gains.shape, np.intp)
    for block in range(blocks):
        switched = best.max(1, keepdims=True) - opening
        stays = best >= switched
        came_from[:, block] = np.where(stays, np.arange(options), best.argmax(1)[:, None])
        best = np.maximum(best, switched) + gains[:, block]
    chosen, option = np.empty((strips, blocks), np.intp), best.argmax(1)
    for block in reversed(range(blocks)):
        chosen[:, block] = option
        option = came_from[np.arange(strips), block, option]
    for strip, row in enumerate(chosen.tolist()):
        a = 0
        for each, run in groupby(row):
            stop = a + len(list(run))
            if each:
                gain = float(gains[strip, a:stop, each].sum()) - command
                yield Run(strip, a, stop - 1, each, gain)
            a = stop

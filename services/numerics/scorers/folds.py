"""Splits labels into folds, so that every label is held out from one of the networks."""

from collections.abc import Sequence

import numpy as np

from services.core.geometry import unbin
from services.numerics.scorers.base import BACKGROUND, TARGET


def assign_folds(labels: Sequence[np.ndarray], folds: int) -> np.ndarray:
    """A fold for each pixel position, or -1 where labels are too few to hold any out.

    A target runs through many slices, so whole slices would hold out nothing new. Folds are blocks
    at the same place in every slice, as large as still gives each fold both kinds of label.
    """
    shape = max(each.shape[0] for each in labels), max(each.shape[1] for each in labels)
    counts = np.zeros((2, *shape), np.int32)
    for each in labels:
        counts[:, : each.shape[0], : each.shape[1]] += [each == TARGET, each == BACKGROUND]
    for side in (256, 128, 64, 32, 16, 8):
        rows, columns = (np.arange(0, length, side) for length in shape)
        blocks = np.add.reduceat(np.add.reduceat(counts, rows, 1), columns, 2).reshape(2, -1)
        shares = blocks / blocks.sum(1, keepdims=True)
        held, fold_of = np.zeros((2, folds)), np.zeros(blocks.shape[1], np.int8)
        for block in np.argsort(-shares.max(0), kind="stable"):
            fold_of[block] = (shares[:, block] @ held).argmin()
            held[:, fold_of[block]] += shares[:, block]
        if held.min() > 0.5 / folds:
            return unbin(fold_of.reshape(len(rows), len(columns)), side, shape)
    return np.full(shape, -1, np.int8)

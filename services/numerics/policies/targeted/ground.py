"""What a survey shows before any scorer reads it: tissue, empty resin, or something in the way.

Resin and a flat cover look alike. An area counts as covered if it is far brighter or darker than
tissue, or lies in the midst of tissue and is either as grey as that or has appeared at once.
"""

from typing import NamedTuple

import numpy as np

from dwellwise.wire.instruments import Capabilities
from dwellwise.wire.targeted import Doubt
from services.core.arrays import Arrays
from services.numerics import bins
from services.numerics.policies.base import Situation
from services.numerics.policies.targeted import memory
from services.numerics.policies.targeted.flats import LEAST, Detail, clipped

# From the tissue's brightness, in units of its contrast:
GREY = 0.6  # a lumen holds no stain, and so differs by more
RESIN = 3.3  # and no resin by more than this
SATURATED = 3.6  # an area that does is in doubt, however small
WEAR = 16  # slices for each bin
WIDE = 0.1  # of the sector; the block's edge comes in from the side, and is wider than debris


class Ground(NamedTuple):
    doubt: np.ndarray
    """A `Doubt` for each bin."""
    has_tissue: bool
    debris: np.ndarray
    """The bins that have just gone blank."""


def read_ground(situation: Situation, instrument: Capabilities) -> Ground:
    detail = Detail(situation.canvas)
    seen, carried = detail.seen, situation.carried
    last = carried.get("doubt", np.zeros(seen.shape, np.uint8))
    doubt, debris = seen * np.uint8(Doubt.FAMILIAR), np.zeros(seen.shape, bool)
    if not detail.usual:
        return Ground(doubt, False, debris)
    changed, hidden, still = situation.changes or np.zeros((3, *seen.shape), bool)
    flats = detail.flats(last == Doubt.FEATURELESS)
    flat = np.any([debris, *flats], 0)
    mean = np.median(detail.grey[seen & ~flat if (seen & ~flat).any() else seen])
    away = np.abs(bins.local_mean(detail.grey, seen, 5) - mean) / detail.contrast
    away[clipped(situation.canvas, instrument)] = np.inf

    def cover(area: np.ndarray, margin: int) -> None:
        doubt[bins.grown(area, margin) & seen] = Doubt.COVERED

    doubt[changed & seen] = Doubt.CHANGED
    for area in bins.areas((last == Doubt.COVERED) & seen):
        core = bins.grown(area, -4) if bins.grown(area, -4).any() else area
        if detail.within(core) < LEAST and changed[core].mean() < 0.5:
            cover(area, 0)
        elif still[core].mean() > 0.7:  # it wears away slowly, in case it was tissue after all
            cover(area, -(situation.slice % WEAR == 0))
    for area in bins.areas(hidden):
        if flat[area].mean() < 0.5:
            cover(area, 2)
    for area in bins.areas(seen & (away > SATURATED), 6):
        cover(area, 3)
    for area in flats:
        # Resin grows from slice to slice, and a lumen opens slowly enough to pass for tissue.
        is_new = not (last[area] == Doubt.FEATURELESS).any()
        was_covered = (last[area] == Doubt.COVERED).mean() > 0.5
        was_tissue = np.isin(last[area], (Doubt.FAMILIAR, Doubt.CHANGED)).mean() > 0.5
        is_sudden = is_new and was_tissue and _had_detail(carried, area)
        if is_new and was_tissue and not is_sudden and _had_targets(carried, area):
            continue
        is_enclosed, brightness = not _is_at_the_side(area, seen), np.median(away[area])
        if is_new and is_enclosed and was_covered and (doubt[area] == Doubt.COVERED).mean() > 0.5:
            continue
        is_suspect = is_new and (is_sudden or was_covered or brightness < GREY)
        if brightness > RESIN or (is_suspect and is_enclosed):
            cover(area, 2)
        else:
            doubt[area] = Doubt.FEATURELESS
        if is_sudden and (changed & ~hidden)[area].mean() < 0.5:
            debris |= area
    return Ground(doubt, True, debris)


def _had_detail(carried: Arrays, area: np.ndarray) -> bool:
    if "pixels" not in carried:
        return False
    before = bins.detail(bins.halves(memory.last_pixels(carried)), area).prod(0)
    return bool(before[area].mean() > 1.6 * LEAST * bins.DETAIL_SHARE)


def _had_targets(carried: Arrays, area: np.ndarray) -> bool:
    codes = carried.get("log_odds")
    return codes is not None and (codes[:: bins.BIN, :: bins.BIN][area] > 0).mean() > 0.1


def _is_at_the_side(area: np.ndarray, seen: np.ndarray) -> bool:
    rim = seen & ~bins.grown(np.pad(seen, 1), -1)[1:-1, 1:-1]
    return bool(area.sum() >= WIDE * seen.sum() and (area & rim).sum() >= 0.15 * rim.sum())

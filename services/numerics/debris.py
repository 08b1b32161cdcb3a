"""Finds where a block face has changed suddenly since the last slice, and whether it is hidden.

Charging changes an area's brightness, and leaves the last slice's structure to be seen in it.
Debris does not. Tissue changes too, most where a membrane lies flat, so a change counts only if
it is far brighter or darker than any tissue was, wipes out all detail, or is far larger than usual.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from services.core.geometry import bin_mean
from services.numerics import bins

WINDOW = 5  # bins a side
SMALLEST = 25  # bins: 40 pixels across
SURE = 3.0  # standard errors
THIN = 0.85  # slices that share this much of their detail are thin
SHOWS_THROUGH = 0.45  # of the detail that the rest of the face shares
OUT_OF_RANGE = 0.6  # in units of contrast, beyond the last face's brightest or darkest area
WIPED = 0.3  # of the usual detail
RELATED = 0.1  # faces that share less of their detail show different fields
UNRELATED = 1.3  # where the usual change is larger, the whole face is another thing


class Face(NamedTuple):
    """A sector's halves, in units of its tissue's contrast about its median."""

    both: np.ndarray
    seen: np.ndarray


class Changes(NamedTuple):
    changed: np.ndarray
    hidden: np.ndarray
    """The part of `changed` in which the tissue is lost."""
    still: np.ndarray
    """What is surely as it was. Thick slices have none."""


def face_of(both: np.ndarray, seen: np.ndarray) -> Face | None:
    """None if it shows no structure to go by."""
    if np.count_nonzero(seen) < 4 * SMALLEST:
        return None
    both = ((both - np.median(both[0][seen])) * seen).astype(np.float32)
    energy = bins.usual(bins.local_mean(bins.detail(both, seen).prod(0), seen, 11), seen)
    if energy <= SURE * bins.noise_variance(both)[seen].mean() / 11:
        return None
    return Face(both * np.float32((bins.DETAIL_SHARE / energy) ** 0.5), seen)


def compare(before: Face, after: Face) -> Changes:
    seen = before.seen & after.seen
    changed, hidden = np.zeros((2, *seen.shape), bool)
    if not seen.any():
        return Changes(changed, hidden, seen)
    difference = after.both - before.both
    difference -= (brightening := np.median(difference.mean(0)[seen]))
    change = bins.local_mean(difference.prod(0), seen, WINDOW)
    error = bins.local_mean(bins.noise_variance(difference), seen, 2 * WINDOW + 1) / WINDOW
    detail = bins.local_mean(bins.detail(before.both, seen).prod(0), seen, 11)
    usual = max(np.quantile(change[seen & (detail >= np.median(detail[seen]))], 0.4), 0)
    if usual > UNRELATED or not _are_related(before, after, seen):
        return Changes(changed, hidden, np.zeros_like(seen))
    found = _solid((change > 0.15 + 2 * usual + 2 * error) & seen)
    shared = _shared(before, after, seen & ~found)[0]

    def is_sudden(area: np.ndarray) -> bool:
        # Tissue's own changes reached half of this, on slices from 5 to 50 nm apart.
        if change[area].sum() > 300 + 6000 * usual:
            return True
        if (core := bins.grown(area, -2) & seen).sum() < SMALLEST or shared < THIN:
            return False
        noise = bins.noise_variance(after.both)[core].mean() / bins.DETAIL_SHARE
        most = _detail(after, core) + SURE * noise / core.sum() ** 0.5
        excess = change[area].mean() - 0.45
        return bool(excess > 0 and most < WIPED + min(0.4 * excess, WIPED))

    old, new = (bins.local_mean(each.both.mean(0), seen, WINDOW) for each in (before, after))
    new -= brightening
    low, high = np.quantile(old[seen], [0.002, 0.998]) + np.array([-1, 1]) * OUT_OF_RANGE
    extreme = ((new < low) | (new > high)) & (np.abs(new - old) > 2 * OUT_OF_RANGE) & seen

    def is_resin_growing(area: np.ndarray) -> bool:
        around = bins.grown(area, 11) & ~bins.grown(area, 7) & seen
        resin = around & (detail < WIPED / 2 * bins.DETAIL_SHARE)
        if np.count_nonzero(resin) <= 0.2 * np.count_nonzero(around):
            return False
        return bool((np.abs(new[area] - np.median(old[resin])) < 0.4).mean() > 0.2)

    sudden = [area for area in bins.areas(found, SMALLEST) if is_sudden(area)]
    for area in (*sudden, *(bins.grown(each, 2) for each in bins.areas(extreme, 6))):
        if changed[area].mean() > 0.5:
            continue
        # The window has smeared a strong change beyond its edge.
        area = ndimage.binary_fill_holes(area & (change > 0.25 * np.median(change[area])))
        if not area.any() or is_resin_growing(area):
            continue
        changed |= area
        share, share_error = _shared(before, after, core := bins.grown(area, -2) & seen)
        # Debris that has gone is as sudden a change as debris that has come.
        has_come = _oddness(after, core) > _oddness(before, core) / 2
        is_lost = share - share_error < SHOWS_THROUGH * max(shared, 0.3)
        is_overlaid = _detail(after, core) - min(share, 1) ** 2 * _detail(before, core) > 1.5
        if has_come and (is_lost or is_overlaid):
            hidden |= area
    return Changes(changed, hidden, ~found & (shared > THIN))


def _are_related(before: Face, after: Face, seen: np.ndarray) -> bool:
    """By most of their parts, which a data bar or a fixed border does not sway."""
    old, new = (bins.detail(each.both, seen) for each in (before, after))
    energy, shared = (bin_mean(each, 16) for each in (old.prod(0), old.mean(0) * new.mean(0)))
    has_detail = energy > bins.DETAIL_SHARE / 3
    return bool(has_detail.any() and np.median(shared[has_detail] / energy[has_detail]) > RELATED)


def _solid(chosen: np.ndarray) -> np.ndarray:
    """Without gaps, and without the thin lines that moving membranes leave."""
    whole = ndimage.binary_fill_holes(bins.grown(bins.grown(chosen, 1), -1))
    return bins.grown(bins.grown(whole, -2), 2)


def _detail(face: Face, where: np.ndarray) -> float:
    """As a share of the usual."""
    energy = bins.detail(face.both, where).prod(0).sum() / max(np.count_nonzero(where), 1)
    return float(energy) / bins.DETAIL_SHARE


def _shared(before: Face, after: Face, where: np.ndarray) -> tuple[float, float]:
    """The slope of the new detail on the old, and its standard error."""
    old, new = (bins.detail(each.both, where)[:, where] for each in (before, after))
    if (energy := float(old.prod(0).sum())) <= 0:
        return 0.0, 0.0
    old, new = old.mean(0), new.mean(0)
    slope = float(old @ new) / energy
    return slope, float(np.linalg.norm(old * (new - slope * old))) / energy


def _oddness(face: Face, where: np.ndarray) -> float:
    """How far the area's brightness and its detail are from the usual."""
    brightness = face.both[:, where].mean() if where.any() else 0
    return float(brightness**2 + np.log(max(_detail(face, where), 0.05)) ** 2 / 2 + 0.5)

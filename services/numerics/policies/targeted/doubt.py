"""The map of where the scorer is not to be trusted, and the words for it."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from dwellwise.wire.targeted import Doubt
from services.core.arrays import Arrays
from services.core.geometry import Rect, bin_mean, bin_with
from services.numerics import bins
from services.numerics.scorers.novelty import ODD
from services.numerics.scorers.shading import BRIGHTNESS_BINS
from services.numerics.scorers.views import View

FULLY_DOSED = (Doubt.UNFAMILIAR, Doubt.COVERED, Doubt.VANISHED)
FEWEST_ODD = 40  # bins
# Strangeness above `ODD`, and above 0, summed over an area's bins. Parts of a block that its
# training slices lacked reached about two thirds of each.
WIDE_EVIDENCE, STRONG_EVIDENCE = 2200.0, 220.0
CLEAR = 0.6  # a cell's variance; in more noise, any tissue looks somewhat strange
BRIGHTEST = 1.8  # of an area of tissue, or the darkest, in units of contrast
EDGE = 1.2  # and the step at a flake's edge
SURE, LOST = 2.0, -2.0  # log-odds: of a target on the last slice, and on this one
FEWEST_LOST = 8  # bins: about 500 pixels
WORTH_A_LOOK = 0.002  # as a probability of being a target
SHADED = 1.35  # slow brightness, in units of contrast
TROUBLING = 200  # bins

SAYINGS = {
    Doubt.FEATURELESS: "{} is featureless, like empty resin, so it gets the least dose",
    Doubt.CHANGED: (
        "the brightness in {} has changed suddenly, as it does under charging; the tissue still "
        "shows, and the audit now looks there more often"
    ),
    Doubt.UNFAMILIAR: (
        "the tissue in {} is unlike the scorer's training slices, so it gets the full dose. Check "
        "focus and contrast, or train a scorer on this tissue"
    ),
    Doubt.COVERED: "{} is saturated or covered, so it gets the full dose",
    Doubt.VANISHED: (
        "a target in {} has vanished since the last slice, so its place gets the full dose"
    ),
}


def unfamiliar(
    strangeness: np.ndarray, view: View, ground: np.ndarray, last: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The bins that are, and those that a look would tell. `last` is the last slice's doubt."""
    # The very edge of resin is strange too.
    judged = (ground != Doubt.UNJUDGED) & ~bins.grown(ground == Doubt.FEATURELESS, 2)
    smooth = bins.local_mean(np.clip(strangeness, -8, 4) - ODD, judged, 3)
    is_clear = bin_mean(view.variance, bins.BIN) < CLEAR
    found, odd = np.zeros((2, *judged.shape), bool)
    for area in bins.areas(judged & (smooth > 0), FEWEST_ODD):
        wide, strong = smooth[area].sum(), np.maximum(smooth[area] + ODD, 0).sum()
        odd |= area & (wide > WIDE_EVIDENCE / 3 or strong > STRONG_EVIDENCE / 5)
        clear = smooth[area & is_clear]
        if clear.sum() > WIDE_EVIDENCE:
            found |= area
        elif np.maximum(clear + ODD, 0).sum() > STRONG_EVIDENCE:
            found |= area & bins.grown(smooth > -ODD / 2, 1)
    for spot in _flakes(view, judged):
        found |= spot & (np.median(smooth[spot]) > -2)  # unless training had such spots
    found = ndimage.binary_fill_holes(bins.grown(found, 2))
    for area in bins.areas(np.isin(last, (Doubt.UNFAMILIAR, Doubt.COVERED)) & judged, FEWEST_ODD):
        is_as_it_was = area.mean() < 0.5 and (ground[area] == Doubt.CHANGED).mean() < 0.3
        if is_as_it_was and np.quantile(smooth[area], 0.4) > 0:
            found |= area
    return found & judged, odd


def _flakes(view: View, judged: np.ndarray) -> Iterator[np.ndarray]:
    """Bright or dark spots. Evening hides them from the network, and charging has no such edge."""
    level = np.abs(bins.local_mean(bins.halves(view.pixels).mean(0), judged, 3))
    for spot in bins.areas(bins.grown(bins.grown(level > BRIGHTEST, -3), 3), FEWEST_ODD):
        inside, outside = spot & ~bins.grown(spot, -2), bins.grown(spot, 3) & ~bins.grown(spot, 1)
        if not inside.any() or not outside.any():
            continue
        if np.median(level[inside]) - np.median(level[outside]) > EDGE:
            yield spot


def vanished(log_odds: np.ndarray, before: np.ndarray) -> np.ndarray:
    """The bins of targets that the last slice was sure of, and a reading of this one denies."""
    lost = bins.wholly(before > SURE) & (bin_mean(log_odds, bins.BIN) < LOST)
    found = np.any([np.zeros_like(lost), *bins.areas(lost, FEWEST_LOST)], 0)
    return bins.grown(found, 3) & bin_with(np.logical_or, before > -1, bins.BIN)


def worth(p: np.ndarray, state: Arrays) -> np.ndarray:
    """The probability of a target for which each cell is dosed."""
    doubt, odd = state["doubt"], state["odd"]
    if state["shaded"].any():  # evening takes a pale target's last clue away with the shading
        p = np.where(bins.in_cells(state["shaded"], p.shape), p**0.7, p)
    if (is_empty := doubt == Doubt.FEATURELESS).any():
        # Resin may have cut a target down to a sliver that the scorer hardly knows.
        shore = bins.grown(is_empty, 2) & ~bins.grown(is_empty, -1)
        p = np.where(bins.in_cells(shore, p.shape), np.sqrt(p), p)
    least = np.where(np.isin(doubt, FULLY_DOSED), 1, WORTH_A_LOOK * odd).astype(np.float32)
    return np.maximum(p, bins.in_cells(least, p.shape))


def shaded(view: View, doubt: np.ndarray) -> np.ndarray:
    """The bins of tissue whose slow brightness is far from the usual."""
    tissue = np.isin(doubt, (Doubt.FAMILIAR, Doubt.CHANGED, Doubt.VANISHED))
    slow = bins.slow_mean(bins.halves(view.pixels).mean(0), tissue, BRIGHTNESS_BINS)
    found = bins.areas(tissue & (np.abs(slow) > SHADED), TROUBLING // 2)
    return bins.grown(np.any([np.zeros_like(tissue), *found], 0), 6) & tissue


def is_troubled(state: Arrays) -> bool:
    """Whether part of the sector is shaded or in doubt, which leaves the scorer less sure."""
    doubt = state["doubt"]
    is_odd = state["shaded"] | ((doubt > Doubt.FEATURELESS) & (doubt != Doubt.VANISHED))
    return bool(np.count_nonzero(is_odd) > TROUBLING / 2)


def trouble(doubt: np.ndarray, last: np.ndarray | None) -> float:
    """From 0 to 1: how much of the doubt is new on this slice."""
    is_new = (doubt > Doubt.FEATURELESS) & (last is None or last == Doubt.FAMILIAR)
    return min(np.count_nonzero(is_new) / TROUBLING, 1.0)


def warnings(doubt: np.ndarray, last: np.ndarray | None, sector: Rect) -> list[str]:
    """One for each kind of doubt, naming its largest area. Resin is named when it is new."""
    said = []
    for kind, saying in SAYINGS.items():
        areas = list(bins.areas(doubt == kind))
        if kind == Doubt.FEATURELESS and last is not None:
            areas = [area for area in areas if not (last[area] == kind).any()]
        if kind == Doubt.CHANGED:  # and not the rim of another kind
            others = bins.grown((doubt != kind) & (doubt > Doubt.FAMILIAR), 2)
            areas = [area for area in areas if others[area].mean() < 0.5]
        if areas:
            more = f". The doubt map shows {len(areas)} such areas" if len(areas) > 1 else ""
            said.append(saying.format(bins.place(max(areas, key=np.sum), sector)) + more)
    return said

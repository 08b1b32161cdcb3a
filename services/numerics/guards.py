"""Tells a spoilt frame from a good one, by its lit pixels and whatever its gain and offset."""

import hashlib
from typing import NamedTuple

import numpy as np

from services.core.geometry import bin_mean, bin_with
from services.numerics.registration import busiest

BLANK, PARTIAL, SATURATED = "blank", "partial", "saturated"
COPY, OUT_OF_FOCUS = "a copy of the last one", "out of focus, or shows no detail"

FEWEST_PIXELS = 32  # fewer may be equal by chance
SAMPLED_ROWS = 64
MOST_SPOILT = 0.6  # the share of a frame that may be clipped, or constant
CLIPPING_SLACK = 0.1  # noise clips more of a survey than of a rescan, or less
FOCUS_WINDOW = (384, 768)  # pixels
SPARSE_WINDOW = (768, 1024)  # under a mask, the smaller one holds too few lit pixels
BLOCK = 8  # cells of 2 × 2 pixels a side; blocks of this size err independently
FEWEST_BLOCKS = 24
SOFT = 0.5  # a frame with less than this share of its reference's detail is out of focus
BLURRED = 0.85  # and so is one with less than this share of the detail that the two have in common
SURE = 4.0  # standard errors

type DetectorRange = tuple[float, float] | None


class Verdict(NamedTuple):
    flaw: str | None = None
    fingerprint: str | None = None


def is_saturated(pixels: np.ndarray, lit: np.ndarray, detector_range: DetectorRange) -> bool:
    """Noise alone clips up to a third of a single scan, so most pixels must be at one end."""
    return bool(_clipped_shares(pixels, lit, detector_range).max() > MOST_SPOILT)


def plain_flaw(pixels: np.ndarray, lit: np.ndarray, detector_range: DetectorRange) -> str | None:
    """What shows without a reference. A detector's noise leaves no scanned line constant."""
    if _is_constant(sample := _sample(pixels, lit)):
        return BLANK
    if is_saturated(pixels, lit, detector_range):
        return SATURATED
    is_dead = _dead_pixels(sample) > MOST_SPOILT * sample.size or _is_constant(_tail(pixels, lit))
    return PARTIAL if is_dead else None


def shares_flaw(
    pixels: np.ndarray, reference: np.ndarray, lit: np.ndarray, detector_range: DetectorRange
) -> bool:
    """Whether an earlier frame has the same flaw, over as much of these pixels."""
    frames = pixels, reference
    flaw, earlier_flaw = (plain_flaw(each, lit, detector_range) for each in frames)
    if flaw is None or flaw != earlier_flaw:
        return False
    if flaw == SATURATED:
        clipped, earlier = (_clipped_shares(each, lit, detector_range) for each in frames)
        return bool((clipped <= earlier + CLIPPING_SLACK).all())
    dead, earlier_dead = (_dead_pixels(each[lit]) for each in frames)
    return dead <= earlier_dead + 2 * FEWEST_PIXELS


def fingerprint(pixels: np.ndarray, lit: np.ndarray) -> str | None:
    """Of the frame's end, which a stale buffer repeats even if a new scan has begun to fill it."""
    tail = _tail(pixels, lit)
    if np.count_nonzero(tail[1:] != tail[:-1]) < FEWEST_PIXELS // 2:
        return None
    return hashlib.blake2b(tail.tobytes(), digest_size=8).hexdigest()


def is_softer(pixels: np.ndarray, reference: np.ndarray, lit: np.ndarray) -> bool:
    """Whether it has surely lost detail against an earlier frame of the same area."""
    window = busiest(lit, FOCUS_WINDOW if lit.all() else SPARSE_WINDOW)
    rows, columns = (side // 2 * 2 for side in window.shape)
    if min(rows, columns) < 8:
        return False
    pixels, reference, lit = (
        each[window.area][:rows, :columns] for each in (pixels, reference, lit)
    )
    cells = bin_with(np.logical_and, lit, 2)
    usable = cells[:-3] & cells[1:-2] & cells[2:-1] & cells[3:]
    counted = bin_with(np.logical_or, usable, BLOCK)
    if np.count_nonzero(counted) < FEWEST_BLOCKS:
        return False

    def surely_positive(terms: np.ndarray) -> bool:
        blocks = bin_with(np.add, np.where(usable, terms, 0), BLOCK)[counted].astype(float)
        return bool(blocks.mean() > SURE * blocks.std() / blocks.size**0.5)

    # Detail is gradient energy, from two slopes that share no scan line so that noise adds none.
    with np.errstate(all="ignore"):  # unlit pixels may hold anything
        new, old = (_slopes(each) for each in (pixels, reference))
        detail, earlier = new[:-1] * new[1:], old[:-1] * old[1:]
        # A blurred frame also agrees with a sharp one more than with itself. That needs the two to
        # lie on each other, but shows through the noise of a far shorter survey.
        shared = (new[:-1] * old[1:] + old[:-1] * new[1:]) / 2
        return surely_positive(SOFT * earlier - detail) or surely_positive(
            BLURRED * shared - detail
        )


def _slopes(pixels: np.ndarray) -> np.ndarray:
    cells = bin_mean(pixels, 2)
    return cells[:-2] - cells[2:]


def _clipped_shares(pixels: np.ndarray, lit: np.ndarray, declared: DetectorRange) -> np.ndarray:
    """At the low end and at the high one. With no range declared, an integer type has its own."""
    values = _sample(pixels, lit)
    if (declared is None and pixels.dtype.kind == "f") or values.size < FEWEST_PIXELS:
        return np.zeros(2)
    low, high = np.array(
        declared or (np.iinfo(pixels.dtype).min, np.iinfo(pixels.dtype).max), float
    )
    return np.array([np.mean(values <= low), np.mean(values >= high)])


def _dead_pixels(values: np.ndarray) -> int:
    """How many lie in runs of equal values that noise could not have left."""
    runs = values[: values.size - values.size % FEWEST_PIXELS].reshape(-1, FEWEST_PIXELS)
    return FEWEST_PIXELS * int(np.count_nonzero((runs == runs[:, :1]).all(1)))


def _sample(pixels: np.ndarray, lit: np.ndarray) -> np.ndarray:
    step = max(len(pixels) // SAMPLED_ROWS, 1)
    return pixels[::step][lit[::step]]


def _tail(pixels: np.ndarray, lit: np.ndarray) -> np.ndarray:
    """The last lit pixels that the beam visits."""
    rows = np.flatnonzero(lit.any(1))[-FEWEST_PIXELS:]
    return pixels[rows][lit[rows]][-4 * FEWEST_PIXELS :]


def _is_constant(values: np.ndarray) -> bool:
    return values.size >= FEWEST_PIXELS and values.min() == values.max()

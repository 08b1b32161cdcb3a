"""How good an acquisition was, judged against a truth that its policy never saw."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import ndimage

from dwellwise.wire.instruments import Capabilities, Noise
from services.numerics.noise import scan_sigma

DARKEST = 20.0  # 8-bit grey levels; a floor under the relative error's denominator
SMALLEST_PROFILE = 200  # pixels; smaller cross-sections count as neither found nor missed
GOOD_DOSE = 530 / 600  # of the full dose: the paper's best row
GOOD_COVERAGE = 0.97


@dataclass(frozen=True)
class Figures:
    mean_scans: float
    target_error: float
    """The mean of |acquired − true| / true over target pixels."""
    psnr_db: float
    """Over target pixels, with a peak of 255."""
    equivalent_scans: float
    """The uniform dose that gives the same error."""
    coverage: float
    """The share of target pixels with half the full dose or more."""
    missed_profiles: float
    questions_per_slice: float
    wait_s_per_slice: float
    beam_speedup: float
    clock_speedup: float
    quality: bool


class Judge:
    """Sums an acquisition's errors and dose, a slice or a part at a time, on 8-bit grey levels."""

    def __init__(self, instrument: Capabilities, full_scans: int, noise: Noise) -> None:
        self._instrument, self._full, self._noise = instrument, full_scans, noise
        self._sums: dict[str, float] = defaultdict(float)

    def add(
        self, truth: np.ndarray, target: np.ndarray, image: np.ndarray, scans: np.ndarray
    ) -> None:
        true = truth[target].astype(np.float64)
        error, scale = np.abs(image[target] - true), np.maximum(true, DARKEST)
        labels, _ = ndimage.label(target)
        boxes = enumerate(ndimage.find_objects(labels), 1)
        profiles = [scans[box][labels[box] == label] for label, box in boxes]
        doses = np.array([np.median(each) for each in profiles if each.size >= SMALLEST_PROFILE])
        terms: dict[str, Any] = {
            "pixels": truth.size,
            "scans": scans.sum(dtype=np.int64),
            "misdosed": np.count_nonzero((scans == 0) | (scans > self._full)),
            "targets": true.size,
            "error": (error / scale).sum(),
            "squared_error": (error**2).sum(),
            "one_scan_error": (np.sqrt(2 / np.pi) * scan_sigma(true, self._noise) / scale).sum(),
            "covered": np.count_nonzero(scans[target] >= self._full / 2),
            "profiles": doses.size,
            "missed": np.count_nonzero(doses < self._full / 2),
        }
        for name, term in terms.items():
            self._sums[name] += float(term)

    def figures(self, questions: int, waited_s: float = 0.0) -> Figures:
        sums = self._sums
        instrument = self._instrument
        slices = sums["pixels"] / (instrument.height * instrument.width)
        equivalent = (sums["one_scan_error"] / sums["error"]) ** 2
        coverage = sums["covered"] / sums["targets"]
        missed = sums["missed"] / max(sums["profiles"], 1)
        taken_s = instrument.seconds(sums["scans"], questions) + waited_s
        return Figures(
            mean_scans=sums["scans"] / sums["pixels"],
            target_error=sums["error"] / sums["targets"],
            psnr_db=float(10 * np.log10(255**2 * sums["targets"] / sums["squared_error"])),
            equivalent_scans=equivalent,
            coverage=coverage,
            missed_profiles=missed,
            questions_per_slice=questions / slices,
            wait_s_per_slice=waited_s / slices,
            beam_speedup=equivalent * sums["pixels"] / sums["scans"],
            clock_speedup=instrument.seconds(equivalent * sums["pixels"], slices) / taken_s,
            quality=equivalent >= GOOD_DOSE * self._full
            and min(coverage, 1 - missed) >= GOOD_COVERAGE
            and not sums["misdosed"],
        )

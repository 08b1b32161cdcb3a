"""Trains the neural scorer's networks, and measures each on the labels held out from it."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy import ndimage

from services.core.arrays import Arrays
from services.core.errors import InvalidError
from services.core.geometry import bin_mean
from services.core.progress import Progress
from services.numerics.channels.calibration import Calibration
from services.numerics.noise import noisy_mean
from services.numerics.posteriors import maps
from services.numerics.scorers import unet
from services.numerics.scorers.base import TARGET, UNKNOWN, TrainingSet
from services.numerics.scorers.crops import Crops
from services.numerics.scorers.descent import descend
from services.numerics.scorers.folds import assign_folds
from services.numerics.scorers.neural import raw_scores
from services.numerics.scorers.texture import Texture
from services.numerics.scorers.views import CELL, View, measure_levels

NETWORKS = 2  # trained side by side; each is kept from one fold of the labels
FOLDS = 5
STEPS = 6000
AMPLE_TARGET_PIXELS = 700_000  # fewer get fewer steps, or the networks learn them by heart
LONGEST_S = 480  # on 2 cores; a slower machine takes fewer steps
CALIBRATION_NOISE = 0.35  # of a cell, in units of contrast: between a survey's and a look's
SAMPLES = 6  # posteriors that are kept for forecasts


def crossfit(data: TrainingSet, progress: Progress) -> Arrays:
    rng = np.random.default_rng(0)
    images, labels, noises = [], [], []
    for index, (image, label) in enumerate(zip(data.images, data.labels, strict=True)):
        if (levels := measure_levels(image, 1)).contrast:
            images.append((image - levels.mean) / levels.contrast)
            labels.append(label)
            if index >= len(data.images) - data.marks:
                continue
            scanned = measure_levels(noisy_mean(image, 4, data.noise, rng), 4)
            noises.append(scanned.noise * scanned.contrast / levels.contrast)
    if not noises or (fold_map := assign_folds(labels, FOLDS)).min() < 0:
        raise InvalidError("too little is labelled to check a scorer on; mark more of each kind")
    folds = [fold_map[: each.shape[0], : each.shape[1]] for each in labels]
    networks = _train(images, labels, folds, data.effort, progress)
    # Everything below measures the scorer, and so leaves the marks out.
    images, labels, folds = (each[: len(noises)] for each in (images, labels, folds))

    def noisy(image: np.ndarray, noise: float) -> View:
        cells = bin_mean(image, CELL)
        grain = rng.standard_normal(cells.shape, np.float32)
        return View(cells + noise * grain, np.full_like(cells, noise**2))

    score_maps, scores, truths = [], [], []
    for image, label, fold in zip(images, labels, folds, strict=True):
        view, cell_folds = noisy(image, CALIBRATION_NOISE), fold[::CELL, ::CELL]
        score_maps.append(np.choose(cell_folds % NETWORKS, [raw_scores(n, view) for n in networks]))
        held_out = (cell_folds < NETWORKS) & (label[::CELL, ::CELL] != UNKNOWN)
        scores.append(score_maps[-1][held_out])
        truths.append(bin_mean(label == TARGET, CELL)[held_out])
    score, truth = np.concatenate(scores), np.concatenate(truths)
    calibration = Calibration.fit(score, truth)
    codes = [maps.quantise(calibration(each)) for each in score_maps]
    rows, columns = np.min([each.shape for each in codes], 0)
    samples = [codes[at][:rows, :columns] for at in rng.permutation(len(codes))[:SAMPLES]]
    found, is_target = calibration(score) > 0, truth > 0.5
    texture = Texture.fit(noisy(image, 0.5).pixels for image in images)
    return {
        **{f"weights.{name}": np.array([each[name] for each in networks]) for name in networks[0]},
        **{f"texture.{name}": value for name, value in vars(texture).items()},
        "calibration": calibration.log_odds,
        "census": np.mean([maps.census(each) for each in codes], 0),
        "noise": np.median(noises),
        "held_out.posteriors": np.array(samples),
        "held_out.jaccard": np.array((found & is_target).sum() / max((found | is_target).sum(), 1)),
        "held_out.labelled_targets": np.array(sum(ndimage.label(e == TARGET)[1] for e in labels)),
        "held_out.labelled_share": np.mean([(each != UNKNOWN).mean() for each in labels]),
    }


def _train(
    images: list[np.ndarray],
    labels: list[np.ndarray],
    folds: list[np.ndarray],
    effort: float,
    progress: Progress,
) -> list[unet.Weights]:
    """One network keeps only about one core busy, so each gets a thread."""
    plenty = sum(np.count_nonzero(each == TARGET) for each in labels) / AMPLE_TARGET_PIXELS
    steps = max(STEPS * effort * np.clip(plenty**0.5, 0.25, 1), 4)
    began, began_cpu = time.monotonic(), time.process_time()

    def train(network: int) -> unet.Weights:
        def share_done(step: int) -> float:
            # Time in which other work had the cores does not count.
            spent_s = min(time.monotonic() - began, (time.process_time() - began_cpu) / 2)
            share = max(step / steps, spent_s / (LONGEST_S * max(effort, 1)))
            if network == 0:
                progress(min(share, 1))
            return share

        seen = [
            np.where(f == network, UNKNOWN, each) for f, each in zip(folds, labels, strict=True)
        ]
        return descend(Crops(images, seen, np.random.default_rng(network)), share_done)

    with ThreadPoolExecutor(NETWORKS) as pool:
        return list(pool.map(train, range(NETWORKS)))

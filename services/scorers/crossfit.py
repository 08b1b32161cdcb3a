"""Trains the neural scorer's networks, one a fold, and measures them on the labels held out."""

import numpy as np
from scipy import ndimage

from services.arrays import Arrays
from services.channels.calibration import Calibration
from services.errors import InvalidError
from services.geometry import bin_mean
from services.noise import noisy_mean
from services.posteriors import maps
from services.scorers.base import TARGET, UNKNOWN, Progress, TrainingSet
from services.scorers.crops import Crops
from services.scorers.descent import descend
from services.scorers.folds import assign_folds
from services.scorers.neural import raw_scores
from services.scorers.texture import Texture
from services.scorers.views import CELL, View, measure_levels

FOLDS = 4
STEPS = 2000  # a network; more only learn the training slices by heart
CALIBRATION_NOISE = 0.35  # of a cell, in units of contrast: between a survey's and a look's
CALIBRATION_PIXELS = 2**24
SAMPLE_SIDE = 1024  # pixels of a held-out posterior that are kept for forecasts


def crossfit(data: TrainingSet, progress: Progress) -> Arrays:
    rng = np.random.default_rng(0)
    images, labels, noises = [], [], []
    for image, label in zip(data.images, data.labels, strict=True):
        if (levels := measure_levels(image, 1)).contrast:
            images.append((image - levels.mean) / levels.contrast)
            labels.append(label)
            scanned = measure_levels(noisy_mean(image, 4, data.noise, rng), 4)
            noises.append(scanned.noise * scanned.contrast / levels.contrast)
    if not labels or (fold_map := assign_folds(labels, FOLDS)).min() < 0:
        raise InvalidError(
            "too little is labelled to check a scorer on; mark more targets and background"
        )
    folds = [fold_map[: each.shape[0], : each.shape[1]] for each in labels]

    def noisy(image: np.ndarray, noise: float) -> View:
        cells = bin_mean(image, CELL)
        grain = rng.standard_normal(cells.shape, np.float32)
        return View(cells + noise * grain, np.full_like(cells, noise**2))

    by_targets = np.argsort([-np.count_nonzero(each == TARGET) for each in labels], kind="stable")
    tested = rng.permutation(by_targets[: 2 * CALIBRATION_PIXELS // images[0].size + 1])
    views = {index: noisy(images[index], CALIBRATION_NOISE) for index in tested}
    scores = {index: np.zeros_like(view.pixels) for index, view in views.items()}
    networks, steps = [], max(round(STEPS * data.effort), 4)
    for fold in range(FOLDS):
        seen = [np.where(f == fold, UNKNOWN, each) for f, each in zip(folds, labels, strict=True)]
        report = lambda share, fold=fold: progress((fold + share) / FOLDS)  # noqa: E731
        networks.append(descend(Crops(images, seen, rng), steps, report))
        for index, view in views.items():
            held_out = folds[index][::CELL, ::CELL] == fold
            scores[index][held_out] = raw_scores(networks[-1], view)[held_out]

    known = {index: labels[index][::CELL, ::CELL] != UNKNOWN for index in tested}
    score = np.concatenate([scores[index][known[index]] for index in tested])
    truth = np.concatenate([bin_mean(labels[i] == TARGET, CELL)[known[i]] for i in tested])
    calibration = Calibration.fit(score, truth)
    codes = [maps.quantise(calibration(scores[index])) for index in tested]
    found, is_target = calibration(score) > 0, truth > 0.5
    texture = Texture.fit(noisy(image, 0.5).pixels for image in images)
    return {
        **{f"weights.{name}": np.array([each[name] for each in networks]) for name in networks[0]},
        **{f"texture.{name}": value for name, value in vars(texture).items()},
        "calibration": calibration.log_odds,
        "census": np.mean([maps.census(each) for each in codes], 0),
        "noise": np.median(noises),
        "held_out.jaccard": np.array((found & is_target).sum() / max((found | is_target).sum(), 1)),
        "held_out.labelled_targets": np.array(sum(ndimage.label(e == TARGET)[1] for e in labels)),
        "held_out.labelled_share": np.mean([each.mean() for each in known.values()]),
    }

"""Trains the neural scorer's network, and measures it on the labels held out from it."""

from concurrent.futures import ThreadPoolExecutor

import jax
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
from services.numerics.scorers.neural import networks_of
from services.numerics.scorers.novelty import Novelty
from services.numerics.scorers.shading import Shading, evened
from services.numerics.scorers.texture import Texture
from services.numerics.scorers.views import CELL, View, measure_levels
from services.numerics.scorers.windows import run_network

THREADS = 2
FOLDS = 5  # the first is held out
STEPS = 4800  # about 8 minutes on 2 cores
AMPLE_TARGET_PIXELS = 700_000  # fewer get fewer steps, or the network learns them by heart
CALIBRATION_NOISE = 0.35  # of a cell, in units of contrast: between a survey's and a look's
SURVEYS = (0.3, 1.0)  # the same, for a thin slice's survey after a look, and for a first one
NOVELTY_BATCHES = 500


def crossfit(data: TrainingSet, progress: Progress) -> Arrays:
    rng = np.random.default_rng(0)
    plain, images, labels, noises = [], [], [], []
    for index, (image, label) in enumerate(zip(data.images, data.labels, strict=True)):
        if (levels := measure_levels(image, 1)).contrast:
            plain.append((image - levels.mean) / levels.contrast)
            images.append(_standardised(plain[-1]))
            labels.append(label)
            if index >= len(data.images) - data.marks:
                continue
            scanned = measure_levels(noisy_mean(image, 4, data.noise, rng), 4)
            noises.append(scanned.noise * scanned.contrast / levels.contrast)
    if not noises or (fold_map := assign_folds(labels, FOLDS)).min() < 0:
        raise InvalidError("too little is labelled to check a scorer on; mark more of each kind")
    folds = [fold_map[: each.shape[0], : each.shape[1]] for each in labels]
    seen = [np.where(fold == 0, UNKNOWN, each) for fold, each in zip(folds, labels, strict=True)]
    crops = Crops(images, seen, rng)
    sources = [crops.drawing_with(each) for each in rng.spawn(THREADS)]
    first = networks_of(data.start)[0] if data.start else unet.initial_weights(rng)
    network = descend(first, sources, _steps(labels, data.effort), lambda s: progress(0.9 * s))
    novelty = _novelty(network, sources, data.effort)
    # Everything below measures the scorer, and so leaves the marks out.
    images, labels, folds = (each[: len(noises)] for each in (images, labels, folds))

    def noisy(image: np.ndarray, noise: float) -> View:
        cells = bin_mean(image, CELL)
        grain = rng.standard_normal(cells.shape, np.float32)
        return View(cells + noise * grain, np.full_like(cells, noise**2))

    score_maps, scores, truths = [], [], []
    for image, label, fold in zip(images, labels, folds, strict=True):
        view, cell_folds = noisy(image, CALIBRATION_NOISE), fold[::CELL, ::CELL]
        score_maps.append(run_network(network, evened(view))[0])
        held_out = (cell_folds == 0) & (label[::CELL, ::CELL] != UNKNOWN)
        scores.append(score_maps[-1][held_out])
        truths.append(bin_mean(label == TARGET, CELL)[held_out])
    score, truth = np.concatenate(scores), np.concatenate(truths)
    calibration = Calibration.fit(score, truth)
    codes = [maps.quantise(calibration(each)) for each in score_maps]
    found, is_target = calibration(score) > 0, truth > 0.5
    texture = Texture.fit(noisy(image, 0.5).pixels for image in plain[: len(noises)])
    novelty = novelty.lenient_to(
        run_network(network, evened(noisy(image, noise)))[1]
        for image in images
        for noise in SURVEYS
    )
    return {
        **{f"novelty.{name}": value for name, value in vars(novelty).items()},
        **{f"weights.{name}": np.array([each]) for name, each in network.items()},
        **{f"texture.{name}": value for name, value in vars(texture).items()},
        "calibration": calibration.log_odds,
        "census": np.mean([maps.census(each) for each in codes], 0),
        "noise": np.median(noises),
        "held_out.jaccard": np.array((found & is_target).sum() / max((found | is_target).sum(), 1)),
        "held_out.labelled_targets": np.array(sum(ndimage.label(e == TARGET)[1] for e in labels)),
        "held_out.labelled_share": np.mean([(each != UNKNOWN).mean() for each in labels]),
    }


def _standardised(image: np.ndarray) -> np.ndarray:
    cells = bin_mean(image, CELL)
    mean, contrast = Shading(View(cells, np.zeros_like(cells))).levels()
    return (image - mean) / contrast


def _steps(labels: list[np.ndarray], effort: float) -> int:
    plenty = sum(np.count_nonzero(each == TARGET) for each in labels) / AMPLE_TARGET_PIXELS
    return max(round(STEPS * effort * np.clip(plenty**0.5, 0.25, 1)), 4)


def _novelty(network: unet.Weights, sources: list[Crops], effort: float) -> Novelty:
    features_of = jax.jit(lambda *inputs: unet.forward(network, *inputs)[1])

    def batch(crops: Crops) -> zip[tuple[np.ndarray, np.ndarray]]:
        pixels, noise, *_, foreign = crops.batch(5, foreign_share=0.6)
        return zip(np.asarray(features_of(pixels, noise)), foreign, strict=True)

    rounds = range(max(round(NOVELTY_BATCHES * min(effort, 1)), 10))
    with ThreadPoolExecutor(len(sources)) as pool:
        crops = (crop for _ in rounds for each in pool.map(batch, sources) for crop in each)
        return Novelty.fit(crops, np.random.default_rng(0))

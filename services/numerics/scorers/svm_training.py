"""Trains the SVMs, and fits their channels on labels that they never saw (section 5.2)."""

from dataclasses import astuple

import numpy as np
from scipy import ndimage
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from services.core.errors import InvalidError
from services.core.geometry import bin_mean
from services.core.progress import Progress
from services.numerics.channels.answers import Gaussian
from services.numerics.noise import noisy_mean
from services.numerics.posteriors import maps
from services.numerics.scorers.base import BACKGROUND, TARGET, TrainingSet
from services.numerics.scorers.folds import assign_folds
from services.numerics.scorers.histograms import CELL_PX, window_features
from services.numerics.scorers.svm import Level, Machine, neighbourhood
from services.numerics.scorers.texture import Texture
from services.numerics.scorers.views import CELL, measure_levels

# The paper's four types, and the doses that a block passes through between and after them.
SCANS = (4, 10, 20, 40, 60, 150, 600)
CENSUS_SCANS = 60  # about what a doubtful block has had when its dose is decided
FOLDS = 3
BLOCKS = 4500  # that one SVM learns from; a third of them are targets
MOST_PIXELS = 2**24
INTERVALS = 2000  # an image
LEAST_SD = 0.03  # of a share of blocks: one block in a strip of 32
TOO_FEW_LABELS = "too little is labelled to check a scorer on; mark more targets and background"


class Examples:
    """The training images' cells, in one flat order."""

    def __init__(self, data: TrainingSet) -> None:
        pairs = zip(data.images, data.labels, strict=True)
        usable = [pair for pair in pairs if measure_levels(pair[0], 1).contrast]
        usable.sort(key=lambda pair: -np.count_nonzero(pair[1] == TARGET))
        pixels = np.cumsum([image.size for image, _ in usable])
        kept = usable[: max(int(np.count_nonzero(pixels <= MOST_PIXELS)), 1)]
        self.images, labels = [image for image, _ in kept], [label for _, label in kept]
        if not labels or not all(any(z in each for each in labels) for z in (TARGET, BACKGROUND)):
            raise InvalidError(TOO_FEW_LABELS)
        shares = [bin_mean(each == TARGET, CELL_PX) for each in labels]
        self._shapes = [each.shape for each in shares]
        self.target_share = _flat(shares)
        background = _flat([bin_mean(each == BACKGROUND, CELL_PX) for each in labels])
        self.is_target = self.target_share > background
        self.known = self.target_share + background > 0
        folds = assign_folds(labels, FOLDS)[::CELL_PX, ::CELL_PX]
        self.fold = _flat([folds[:rows, :columns] for rows, columns in self._shapes])

    def as_maps(self, values: np.ndarray) -> list[np.ndarray]:
        parts = np.split(values, np.cumsum([rows * columns for rows, columns in self._shapes[:-1]]))
        return [part.reshape(shape) for part, shape in zip(parts, self._shapes, strict=True)]


def train(data: TrainingSet, progress: Progress) -> tuple[list[Level], Texture, np.ndarray]:
    rng, examples = np.random.default_rng(0), Examples(data)
    blocks = int(np.clip(BLOCKS * data.effort, 300, 4 * BLOCKS))
    scales = [measure_levels(image, 1) for image in examples.images]

    def scanned(scans: int) -> list[np.ndarray]:
        return [
            (noisy_mean(image, scans, data.noise, rng) - scale.mean) / scale.contrast
            for image, scale in zip(examples.images, scales, strict=True)
        ]

    one_scan = np.median([measure_levels(grey, SCANS[0]).noise for grey in scanned(SCANS[0])])
    levels = []
    for scans in SCANS:
        greys = scanned(scans)
        features = _flat([window_features(grey) for grey in greys])
        held_out = np.zeros(len(features), np.float32)
        for fold in range(FOLDS):
            unseen = examples.fold == fold
            machine = fit_machine(features, examples, ~unseen, blocks, rng)
            held_out[unseen] = machine.decide(features[unseen])
        context = _flat([neighbourhood(each) for each in examples.as_maps(held_out)])
        context, truth = context[examples.known].astype(float), examples.is_target[examples.known]
        pooling = LogisticRegression(fit_intercept=False, solver="newton-cholesky")
        log_odds = pooling.fit(context, truth).decision_function(context)
        channel = fit_channel(
            examples.as_maps(held_out > 0), examples.as_maps(examples.is_target), rng
        )
        level = Level(
            **vars(fit_machine(features, examples, examples.known, blocks, rng)),
            scans=np.array(scans),
            noise=np.array(max(one_scan, 1e-3) / scans**0.5),
            channel=np.array(astuple(channel)),
            separation=np.array(Gaussian.fit(log_odds[~truth], log_odds[truth], 1e-3).separation),
            pooling=pooling.coef_[0],
        )
        levels.append(level)
        if scans == CENSUS_SCANS:
            texture = Texture.fit(bin_mean(grey, CELL) for grey in greys)
            codes = maps.quantise(log_odds).view(np.uint8)
            census = np.bincount(codes, examples.target_share[examples.known], 256)
        progress(len(levels) / len(SCANS))
    return levels, texture, census / census.sum()


def fit_machine(
    features: np.ndarray,
    examples: Examples,
    allowed: np.ndarray,
    blocks: int,
    rng: np.random.Generator,
) -> Machine:
    pools = [
        np.flatnonzero(allowed & examples.known & (examples.is_target == z)) for z in (True, False)
    ]
    if examples.fold.min() < 0 or not all(map(len, pools)):
        raise InvalidError(TOO_FEW_LABELS)
    targets = rng.permutation(pools[0])[: blocks // 3]
    drawn = np.concatenate([targets, rng.permutation(pools[1])[: 2 * len(targets)]])
    rows = features[drawn].astype(np.float16)  # as they are stored
    gamma = 1 / max(float(rows.var(0, dtype=float).sum()), 1e-6) / 2
    svm = SVC(C=3, gamma=gamma).fit(rows.astype(float), examples.is_target[drawn])
    weights = svm.dual_coef_[0].astype(np.float32)
    return Machine(rows[svm.support_], weights, np.array(svm.intercept_[0]), np.array(gamma))


def fit_channel(
    positive: list[np.ndarray], is_target: list[np.ndarray], rng: np.random.Generator
) -> Gaussian:
    """f0 and f1 of the share of positive blocks, from random intervals of random strips.

    An interval's true answer is 1 if the whole of some target's run of blocks lies within it.
    """
    scores, truths = [], []
    for found, labelled in zip(positive, is_target, strict=True):
        # Blocks lie three cells apart, and a strip may begin at any cell.
        found, labelled = (_strips(each) for each in (found, labelled))
        row = rng.integers(len(found), size=INTERVALS)
        a, b = np.sort(rng.integers(found.shape[1], size=(2, INTERVALS)), 0)
        count = np.pad(found.cumsum(1), [(0, 0), (1, 0)])
        scores.append((count[row, b + 1] - count[row, a]) / (b + 1 - a))
        runs, _ = ndimage.label(labelled, [[0, 0, 0], [1, 1, 1], [0, 0, 0]])
        boxes = [(r.start, c.start, c.stop - 1) for r, c in ndimage.find_objects(runs)]
        on, first, last = np.reshape(boxes, (-1, 3, 1)).transpose(1, 0, 2)
        truths.append(((on == row) & (a <= first) & (last <= b)).any(0))
    score, truth = np.concatenate(scores), np.concatenate(truths)
    if truth.all() or not truth.any():
        raise InvalidError(TOO_FEW_LABELS)
    return Gaussian.fit(score[~truth], score[truth], LEAST_SD)


def _strips(cells: np.ndarray) -> np.ndarray:
    blocks = cells.shape[1] // 3
    return np.concatenate([cells[:, phase::3][:, :blocks] for phase in range(3)])


def _flat(each_image: list[np.ndarray]) -> np.ndarray:
    return np.concatenate([each.reshape(-1, *each.shape[2:]) for each in each_image])

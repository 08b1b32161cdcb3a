"""The targeted policy on real tissue, beside its baselines, against a running server.

    python -m benchmarks.targeted DATA [--only TEXT]

DATA holds epfl/{train,bench} and vnc/{train,bench}, each with images/ and masks/. Scorers that the
server lacks are trained first.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy import ndimage

from benchmarks.scorers import Stack, load, weights_of
from dwellwise import Client
from dwellwise.wire.instruments import Capabilities, Noise
from services.benchmark.play import Detector, play
from services.core.canvas import Canvas
from services.core.geometry import Rect, unbin
from services.numerics.noise import noisy_mean
from services.numerics.quality import Figures, Judge
from services.numerics.scorers.neural import NeuralScorer
from services.numerics.scorers.views import CELL, measure_levels, view_of

FULL = 600


def strokes(mask: np.ndarray) -> np.ndarray:
    """Brush strokes drawn by program from a mask: 1 along the targets, 2 across the background."""
    inside, outside = (ndimage.distance_transform_edt(each) for each in (mask, ~mask))
    spine = (inside > 4) & (inside >= 0.85 * ndimage.maximum_filter(inside, 21))
    rows, columns = np.indices(mask.shape)
    hatching = (rows + columns // 3) % 64 < 9
    return np.select(
        [ndimage.binary_dilation(spine, iterations=3), hatching & (outside > 6)], [1, 2]
    )


def scorer_id(client: Client, data: Path, name: str) -> str:
    for scorer in client.scorers():
        if scorer.name == name and scorer.job.state == "finished":
            return scorer.id
    tissue, _, variant = name.partition("-")
    images, masks = load(data / tissue / "train")
    settings = {}
    if variant == "5":
        images, masks = images[1::3], masks[1::3]
    elif variant == "strokes":
        images, masks = images[8:9], strokes(masks[8])[None]
        settings = {"background_labels": [2]}
    elif variant == "svm":
        settings = {"kind": "svm"}
    return client.train(name, client.upload_specimen(name, images, masks).id, **settings).id


def judged(stack: Stack, scans: np.ndarray, commands: int) -> Figures:
    """The figures of a dose map that no server chose, and so with no waiting."""
    height, width = stack[0].shape[1:]
    judge, rng = (
        Judge(Capabilities(height=height, width=width), FULL, Noise()),
        np.random.default_rng(0),
    )
    for truth, mask, dose in zip(*stack, scans, strict=True):
        judge.add(truth, mask, noisy_mean(truth, np.maximum(dose, 1), Noise(), rng), dose)
    return judge.figures(commands * len(scans))


def two_pass(stack: Stack, scorer: NeuralScorer) -> Figures:
    """A survey, then the full dose above a threshold. Both are chosen with hindsight."""
    images, masks = stack
    rng, found = np.random.default_rng(0), []
    for survey in (6, 10, 15, 22):
        scores = []
        for truth in images:
            canvas = Canvas(frame := Rect.whole(truth.shape))
            canvas.add(frame, noisy_mean(truth, survey, Noise(), rng), survey, None)
            view = view_of(canvas, measure_levels(canvas.image(), survey))
            scores.append(unbin(scorer.read(view), CELL, truth.shape))
        score = np.array(scores)
        # The error alone allows no more misses than this, and any fewer only cost dose.
        most = min(0.064 / (np.sqrt(FULL / survey) - 1), 0.03)
        for threshold in np.quantile(score[masks], most * 0.92 ** np.arange(30)):
            if (figures := judged(stack, np.where(score >= threshold, FULL, survey), 2)).quality:
                found.append(figures)
                break
    return max(found, key=lambda figures: figures.beam_speedup)


def cases(client: Client, data: Path) -> Iterator[tuple[str, Callable[[], Figures]]]:
    def run(scorer, tissue="epfl", masks=True, overhead_ms=50, detector=None, policy="targeted"):
        images, labels = load(data / tissue / "bench")
        height, width = images.shape[1:]
        sem = Capabilities(height=height, width=width, masks=masks, command_overhead_ms=overhead_ms)
        settings = {"policy": policy, "scorer": scorer and scorer_id(client, data, scorer)}
        return play(client, images, labels, sem, settings, detector or Detector()).figures

    def rescan():
        weights = weights_of(client, scorer_id(client, data, "epfl"))
        return two_pass(load(data / "epfl/bench"), NeuralScorer.from_arrays(weights))

    def limit():
        stack = load(data / "epfl/bench")
        return judged(stack, stack[1] * FULL, 1)

    skewed = Detector(Noise(line_correlation=0.5), gain=180, offset=9000)
    yield "uniform", partial(run, None, policy="uniform")
    yield (
        "interval, SVM, 1 ms",
        partial(run, "epfl-svm", masks=False, overhead_ms=1, policy="interval"),
    )
    yield "two-pass rescan, masks", rescan
    yield "perfect knowledge, masks, no survey", limit
    yield "masks", partial(run, "epfl")
    for overhead_ms in (50, 800, 5000):
        yield (
            f"rectangles, {overhead_ms} ms",
            partial(run, "epfl", masks=False, overhead_ms=overhead_ms),
        )
    yield "masks, correlated noise, other units", partial(run, "epfl", detector=skewed)
    yield "masks, 5 training slices", partial(run, "epfl-5")
    yield "masks, strokes on 1 slice", partial(run, "epfl-strokes")
    yield "masks, VNC", partial(run, "vnc", "vnc")
    yield "masks, VNC with the EPFL scorer", partial(run, "epfl", "vnc")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", default="", help="run the cases whose name holds this text")
    arguments = parser.parse_args()
    print("| Case | Beam | Clock | Equivalent scans | Coverage | Commands | Wait (s) | Quality |")
    with Client() as client:
        for name, case in cases(client, arguments.data):
            if arguments.only in name:
                f = case()
                print(
                    f"| {name} | {f.beam_speedup:.2f} | {f.clock_speedup:.2f} "
                    f"| {f.equivalent_scans:.0f} | {f.coverage:.1%} | {f.questions_per_slice:.1f} "
                    f"| {f.wait_s_per_slice:.2f} | {'yes' if f.quality else 'no'} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()

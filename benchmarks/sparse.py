"""The sparse policy and the clean view on real images, beside their baselines.

    python benchmarks/sparse.py DATA [--only designs|clean|speed] [--side 2560]

DATA holds particles, epfl/bench and vnc/bench, each with images/, and dwell-pairs. Settings were
chosen on the even-numbered particles and pairs, epfl/tune and vnc/train; none is used here.
"""

import argparse
import tempfile
import time
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib import tri
from scipy import ndimage
from threadpoolctl import threadpool_limits

from app.server import serving_in_background
from app.settings import Settings
from dwellwise import Client
from dwellwise.wire.instruments import Noise
from dwellwise.wire.sessions import SessionRequest
from models.jobs import JobRow
from services.calibration.residuals import residuals
from services.core.geometry import Rect, bin_mean
from services.files import open_stack
from services.numerics.design.pixels_clean import fit_scales, mosaic, reconstruct
from services.numerics.design.pixels_noise import fit_noise
from services.numerics.design.pixels_posterior import Field
from services.numerics.noise import noisy_mean
from services.numerics.policies.rehearsal import rehearse
from services.numerics.policies.sparse.policy import DOTTED_PX, SparsePolicy
from services.numerics.policies.sparse.segments import Segments
from services.platform.storage.store import Location, Store
from services.results.clean.job import reconstruct_slices

FULL, SHARE, DATA_BAR = 600, 0.25, 64
BLURS_PX = np.arange(0.2, 4, 0.1)
MIDDLE = np.s_[128:512, 256:768]


def psnr(image: np.ndarray, truth: np.ndarray) -> float:
    return float(10 * np.log10(255**2 / np.mean((image - truth) ** 2)))


def clean(image: np.ndarray, scans: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    image, frame = image * (scans > 0), Rect.whole(image.shape)
    sample = mosaic(lambda each: (image[each.area], scans[each.area]), frame)
    return reconstruct(image, scans, fit_scales(*sample), frame)


def ours(image: np.ndarray, lit: np.ndarray) -> np.ndarray:
    return clean(image, FULL * lit)[0]


def linear(image: np.ndarray, lit: np.ndarray) -> np.ndarray:
    """On Delaunay triangles, and from the nearest pixel outside them."""
    plane = tri.LinearTriInterpolator(tri.Triangulation(*np.nonzero(lit)), image[lit])
    filled = plane(*np.indices(image.shape)).filled(np.nan)
    nearest = ndimage.distance_transform_edt(np.isnan(filled), return_indices=True)[1]
    return filled[tuple(nearest)]


def rows(image: np.ndarray, every: int = 4) -> np.ndarray:
    return np.indices(image.shape)[0] % every == every // 2


def sparse(image: np.ndarray, masks: bool = True, adaptive: bool = True) -> np.ndarray:
    instrument = dict(zip(("height", "width"), image.shape, strict=True))
    instrument |= {"driver": "external", "masks": masks, "command_overhead_ms": 1}
    policy = SparsePolicy(SessionRequest(policy="sparse", instrument=instrument, adaptive=adaptive))
    (sector,) = rehearse(policy, lambda _, rect, scans: image[rect.area], 1)
    return sector.canvas.scans > 0


def gradient_times_gap(image: np.ndarray, dotted: bool) -> np.ndarray:
    """In four rounds, on solid segments of 16 pixels or on the policy's own survey and segments."""
    segments = Segments(image.shape, SHARE, dotted, image.shape[1] // (DOTTED_PX if dotted else 16))
    lit, numbers = segments.lattice(0) if dotted else rows(image, 8), segments.numbers()
    for rounds_left in (4, 3, 2, 1):
        field = Field(image, lit * FULL, fit_noise(image, lit * FULL))
        field.solve(7)
        score = np.hypot(*np.gradient(field.mean)) * ndimage.distance_transform_edt(~lit)
        sizes = np.bincount(numbers[~lit])
        best = np.argsort(-np.bincount(numbers[~lit], score[~lit]) / np.maximum(sizes, 1))
        affordable = np.cumsum(sizes[best]) <= (segments.budget - lit.sum()) // rounds_left
        lit = lit | np.isin(numbers, best[affordable])
    return lit


DESIGNS = {
    "2 × 2 lattice": partial(sparse, adaptive=False),
    "`sparse`": sparse,
    "`sparse` without masks": partial(sparse, masks=False),
    "Gradient × gap, solid segments": partial(gradient_times_gap, dotted=False),
    "Gradient × gap, the policy's segments": partial(gradient_times_gap, dotted=True),
}


def over_rows(truth: np.ndarray, is_noisy: bool, methods: list, designs: int) -> np.ndarray:
    """For each method of reconstruction: the rows' PSNR, then each design's gain over it."""
    image = noisy_mean(truth, FULL, Noise(), np.random.default_rng(0)) if is_noisy else truth
    masks = [rows(image), *(design(image) for design in list(DESIGNS.values())[:designs])]
    assert all(each.mean() <= SHARE for each in masks)
    distinct = {each.tobytes(): each for each in masks}
    table = []
    for method in methods:
        scores = {key: psnr(method(image, lit), truth) for key, lit in distinct.items()}
        first, *rest = (scores[each.tobytes()] for each in masks)
        table.append(
            [first, *(each - first for each in rest), *[np.nan] * (len(DESIGNS) - designs)]
        )
    return np.array(table)


def compare_designs(data: Path, pool: ProcessPoolExecutor) -> None:
    particles = [load(data / "particles", n, DATA_BAR) for n in (1, 3, 5, 7)]
    tissues = [
        [load(data / name, n)[MIDDLE] for n in (0, 9)] for name in ("epfl/bench", "vnc/bench")
    ]
    cases = [
        ([bin_mean(each, 2) for each in particles], False, [linear, ours], 5),
        (particles[::3], True, [ours], 2),
        *((each, True, [ours], 2) for each in tissues),
    ]
    runs = [[pool.submit(over_rows, each, *how) for each in images] for images, *how in cases]
    results = [np.array([each.result() for each in run]) for run in runs]
    columns = np.vstack([each.mean(axis=0) for each in results])
    names = "Particles, linear", "Particles", "Particles, unbinned", "EPFL", "VNC"
    print_row("Design", *names)
    print_row("Every fourth row, in dB", *(f"{each:.1f}" for each in columns[:, 0]))
    for name, gains in zip(DESIGNS, columns.T[1:], strict=True):
        print_row(name, *("" if np.isnan(each) else f"{each:+.2f}" for each in gains))
    print("\nBinned particles one by one, in the table's order, linear and then ours:")
    print(results[0][..., 1:].transpose(1, 0, 2).round(1), end="\n\n")


def denoise(
    truth: np.ndarray, image: np.ndarray, scans: int, is_sparse: bool = False
) -> list[float]:
    lit = sparse(image) if is_sparse else np.ones(truth.shape, bool)
    mean, sd = clean(image, scans * lit)
    raw = blur = np.nan
    if not is_sparse:
        raw = psnr(image, truth)
        blur = max(psnr(ndimage.gaussian_filter(image, each), truth) for each in BLURS_PX)
    ratio = np.sqrt(np.mean((mean - truth) ** 2) / np.mean(sd**2))
    return [raw, blur, psnr(mean, truth), ratio, 100 * np.mean(np.abs(mean - truth) < 2 * sd)]


def compare_denoising(data: Path, pool: ProcessPoolExecutor) -> None:
    rng = np.random.default_rng(0)

    def simulated(truth: np.ndarray, scans: int, rho: float = 0) -> tuple:
        return truth, noisy_mean(truth, scans, Noise(line_correlation=rho), rng), scans

    def real(index: int) -> tuple:
        folders = (data / "dwell-pairs" / each for each in ("100ns", "30us"))
        truth, noise, _ = residuals(*(open_stack(each, 0)[index][:442] for each in folders))
        return truth, truth + noise, 1

    epfl = [load(data / "epfl/bench", n) for n in (0, 13, 26, 39)]
    part, particles = epfl[0][MIDDLE], load(data / "particles", 7, DATA_BAR)[MIDDLE]
    cases = {
        "EPFL, 8 scans": [simulated(each, 8) for each in epfl],
        "EPFL, 8 scans, line correlation 0.5": [simulated(part, 8, 0.5)],
        "EPFL, 1 scan": [simulated(part, 1)],
        "EPFL, 60 scans": [simulated(part, 60)],
        "EPFL, 600 scans": [simulated(part, 600)],
        "VNC, 8 scans": [simulated(load(data / "vnc/bench", 0)[MIDDLE], 8)],
        "Particles, 8 scans": [simulated(particles, 8)],
        "Real noise: 100 ns against 30 µs": [real(1), real(3)],
        "EPFL, `sparse`": [(*simulated(part, FULL), True)],
        "Particles, `sparse`": [(*simulated(particles, FULL), True)],
    }
    runs = {name: [pool.submit(denoise, *each) for each in case] for name, case in cases.items()}
    print_row("Image", "Raw mean", "Best blur", "Clean view", "Error / sd", "Within 2 sd")
    for name, run in runs.items():
        *figures, covered = np.mean([each.result() for each in run], axis=0)
        print_row(name, *("" if np.isnan(e) else f"{e:.2f}" for e in figures), f"{covered:.0f}%")
    print()


def speed(data: Path, height: int, width: int) -> list[str]:
    """Through a server. The job's work runs in this process, where its memory can be traced."""
    block = load(data / "particles", 1, DATA_BAR).astype(np.uint8)
    truth = np.pad(block, ((0, height), (0, width)), "symmetric")[:height, :width]
    instrument = {"driver": "external", "height": height, "width": width, "masks": True}
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings(data_dir=Path(folder), host="127.0.0.1", port=0, api_key="key")
        with serving_in_background(settings) as url, Client(url, "key") as client:
            start = time.process_time()
            session = client.create_session(policy="sparse", instrument=instrument)
            assert session.answer_all(lambda each: truth[Rect.of(each).area]).state == "finished"
            acquired = time.process_time()
            job, store = (
                JobRow(session_id=session.id, request={"slices": [0]}),
                Store(Location(Path(folder))),
            )
            tracemalloc.start()
            reconstruct_slices(store, job, lambda _: None)
            peak, cleaned = tracemalloc.get_traced_memory()[1], time.process_time()
            tracemalloc.stop()
            store.db.close()
    per_megapixel = np.diff([start, acquired, cleaned]) / truth.size * 1e6
    return [
        f"{width} × {height}",
        *(f"{each:.1f} s" for each in per_megapixel),
        f"{peak / 1e6:.0f} MB",
    ]


def load(folder: Path, index: int, data_bar: int = 0) -> np.ndarray:
    return open_stack(folder / "images", data_bar)[index].astype(np.float32)


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=["designs", "clean", "speed"])
    parser.add_argument("--side", type=int, default=2560, help="of the large frame")
    options = parser.parse_args()
    with ProcessPoolExecutor(2, initializer=threadpool_limits, initargs=(1,)) as pool:
        if options.only in (None, "designs"):
            compare_designs(options.data, pool)
        if options.only in (None, "clean"):
            compare_denoising(options.data, pool)
    if options.only in (None, "speed"):
        print_row(
            "Frame", "Acquiring, CPU a megapixel", "Clean view, likewise", "Its arrays at most"
        )
        for shape in ((768, 1024), (options.side, options.side)):
            print_row(*speed(options.data, *shape))


if __name__ == "__main__":
    main()

"""MRI designs and their speed: `uv run --with sigpy python benchmarks/kspace.py MRI_FOLDER`.

The folder holds `studyforrest-t1/slices.npz` and `larson-t1-sag/kspace.cfl`. BART must be on PATH.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from bisect import bisect_left
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from dwellwise.wire.kspace import Reading
from services.mri.reading import Series
from services.numerics.design.fourier import to_image, to_kspace
from services.numerics.design.inference import Effort, infer
from services.numerics.design.reconstruction import psnr, reconstruct
from services.numerics.design.scales import Prior, Scales, brightness, local_tau
from services.numerics.design.sequence import (
    EFFORT,
    FIRST_SPREAD,
    Designer,
    central_lines,
    design_lines,
    mask_of,
)

SIDE = 256
BUDGETS = (32, 48, 64, 96, 128)
REPORTED = (64, 96)
DRAWS = 5  # of each random design at the reported budgets; elsewhere, one
CENTRE = central_lines(SIDE, SIDE)
OFFSETS = np.arange(SIDE) - SIDE // 2
MOST = 300  # iterations of any solver
DESIGNER = Designer(Prior())


def axial(folder, number):
    """Padded to 384, cut to the central 256 of k-space, real, and with lines as rows."""
    image = np.load(folder / "studyforrest-t1/slices.npz")["axial"][number].astype(float)
    kspace = to_kspace(np.pad(image, [((384 - side) // 2,) * 2 for side in image.shape]))
    return to_kspace(to_image(kspace[64:320, 64:320]).real.T)


def low_pass(budget, _):
    return np.argsort(abs(OFFSETS), kind="stable")[:budget]


def equispaced(budget, _):
    rest = np.setdiff1d(np.arange(SIDE), CENTRE)
    count = budget - len(CENTRE)
    return [*CENTRE, *rest[((np.arange(count) + 0.5) * len(rest) / count).astype(int)]]


def variable_density(budget, seed, pairs=True):
    """The same centre as ours, and then a density of (1 − |k|/kmax)³."""
    rng, lines = np.random.default_rng(seed), list(CENTRE)
    while len(lines) < budget:
        odds = (1 - abs(OFFSETS) / (SIDE // 2 + 1)) ** 3
        odds[lines if pairs else [*lines, *(-np.array(lines) % SIDE)]] = 0
        lines.append(rng.choice(SIDE, p=odds / odds.sum()))
    return lines


RIVALS = {
    "low-pass": (low_pass, 1),
    "equispaced": (equispaced, 1),
    "variable density": (variable_density, DRAWS),
    "the same without ±k pairs": (partial(variable_density, pairs=False), DRAWS),
}


def score(tests, lines):
    mask = mask_of(lines, SIDE)
    return np.mean([psnr(reconstruct(each, mask, Prior()), to_image(each)) for each in tests])


def compare(case):
    """PSNR by design and budget, with one value for each draw."""
    training, tests = case
    with threadpool_limits(1):
        order = design_lines(DESIGNER, [training], max(BUDGETS))
        found = {"Bayesian": {n: [score(tests, order[:n])] for n in BUDGETS}}
        for name, (make, draws) in RIVALS.items():
            found[name] = {
                n: [score(tests, make(n, seed)) for seed in range(draws if n in REPORTED else 1)]
                for n in BUDGETS
            }
    return found


def quality(folder, figure_file):
    larson = [
        Series(folder / "larson-t1-sag/kspace.cfl", Reading(transpose=transpose))[0]
        for transpose in (False, True)
    ]
    cases = {
        "studyforrest-t1, unseen slices": (
            axial(folder, 2),
            [axial(folder, number) for number in (5, 8, 11, 14)],
        ),
        "larson-t1-sag, online": (larson[0], larson[:1]),
        "larson-t1-sag transposed, online": (larson[1], larson[1:]),
    }
    with ProcessPoolExecutor(2) as pool:
        results = dict(zip(cases, pool.map(compare, cases.values()), strict=True))
    figure = Figure((14, 4), layout="constrained")
    print("| PSNR in dB | Lines | Bayesian |", " | ".join(RIVALS), "| Lost to |")
    print("|---" * (len(RIVALS) + 4) + "|")
    for axes, (case, found) in zip(figure.subplots(1, 3), results.items(), strict=True):
        for n in BUDGETS:
            means = {name: np.mean(values[n]) for name, values in found.items()}
            cells = [
                f"{means[name]:.1f}" + (f" (best {max(each[n]):.1f})" if len(each[n]) > 1 else "")
                for name, each in found.items()
            ]
            lost = [
                f"{name} by {gap:.2f}"
                for name in means
                if (gap := means[name] - means["Bayesian"]) > 0
            ]
            print(f"| {case} | {n} |", " | ".join(cells), f"| {', '.join(lost)} |")
        for name, values in found.items():
            errors = [100 * 10 ** (-np.mean(values[n]) / 20) for n in BUDGETS]
            axes.semilogy(BUDGETS, errors, "o-", label=name)
        axes.set(title=case, xlabel="lines of 256", ylabel="RMS error, % of the peak")
    axes.legend()
    figure.savefig(figure_file)


def cpu_s():
    return time.process_time() + sum(os.times()[2:4])  # with its children's


def timed(work, repeats=1):
    """The result, and the median seconds on the clock and of CPU."""
    walls, cpus = [], []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), cpu_s()
        result = work()
        walls.append(time.perf_counter() - wall)
        cpus.append(cpu_s() - cpu)
    return result, statistics.median(walls), statistics.median(cpus)


def speed(kspace):
    lines = variable_density(64, 0)
    mask, belief = mask_of(lines, SIDE), DESIGNER.first(SIDE, lines, kspace[lines])

    def one_line():
        chosen, _ = DESIGNER.best_lines(belief, 1)
        return DESIGNER.updated(belief, chosen, kspace[chosen])

    def four_loops(effort):
        scales = Scales(belief.kspace, mask, Prior())
        model = scales.model(local_tau(start := scales.lines.zero_filled))
        return infer(model, start, [FIRST_SPREAD] * 2, np.random.default_rng(0), effort, loops=4)

    print("\n| At 256×256 | Clock | CPU |\n|---|---|---|")
    for name, work, repeats in (
        ("Choosing a line", one_line, 15),
        (f"Four outer loops, {EFFORT.samples} samples", partial(four_loops, EFFORT), 3),
        ("Four outer loops, 8 samples", partial(four_loops, Effort(8, EFFORT.steps, 1)), 3),
    ):
        print("| {} | {:.3f} s | {:.3f} s |".format(name, *timed(work, repeats)[1:]))


def with_bart(kspace, folder, weight, iterations):
    for name, values in (("k", kspace), ("s", np.ones_like(kspace))):
        (folder / f"{name}.hdr").write_text(f"# Dimensions\n{SIDE} {SIDE}\n")
        values.astype(np.complex64).tofile(folder / f"{name}.cfl")
    command = f"bart pics -w 1 -R T:3:0:{weight} -u {10 * weight} -i {iterations} k s x"
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return np.fromfile(folder / "x.cfl", np.complex64).reshape(SIDE, SIDE)


def with_sigpy(kspace, weight, iterations):
    from sigpy.mri.app import TotalVariationRecon

    data = kspace[None].astype(np.complex64)
    options = {"max_iter": iterations, "show_pbar": False}
    return TotalVariationRecon(data, np.ones_like(data), weight, **options).run()


def race(kspace):
    """Total variation alone, as the others have it. Each takes its best weight, with hindsight."""
    mask = mask_of(variable_density(96, 0), SIDE)
    kspace = kspace / brightness(kspace, mask)
    truth, data = to_image(kspace), kspace * mask[:, None]

    def ours(iterations):
        return reconstruct(data, mask, Prior(smooth_phase=False), 1, iterations)

    def time_to(goal, solve):
        count = bisect_left(range(MOST), True, 1, key=lambda n: psnr(solve(n), truth) >= goal)
        return count, *timed(partial(solve, count), 5)[1:]

    print("\n| MAP beside | PSNR | Theirs | Ours | Faster by |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, solve in {
            "BART `pics`": partial(with_bart, data, Path(folder)),
            "SigPy": partial(with_sigpy, data),
        }.items():
            found = {w: psnr(solve(w, MOST), truth) for w in (0.001, 0.003, 0.01)}
            weight = max(found, key=found.get)
            goal = min(found[weight], psnr(ours(MOST), truth)) - 0.1
            theirs, mine = time_to(goal, partial(solve, weight)), time_to(goal, ours)
            cells = ["{} iterations, {:.3f} s ({:.3f} of CPU)".format(*e) for e in (theirs, mine)]
            print(f"| {name} | {goal:.2f} |", " | ".join(cells), f"| {theirs[1] / mine[1]:.0f}× |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", choices=("quality", "speed", "race"))
    parser.add_argument("--figure", type=Path, default=Path("error-against-lines.png"))
    options = parser.parse_args()
    if options.only in (None, "quality"):
        quality(options.folder, options.figure)
    if options.only in (None, "speed"):
        with threadpool_limits(1):
            speed(axial(options.folder, 8))
    if options.only in (None, "race"):
        race(axial(options.folder, 8))


if __name__ == "__main__":
    main()

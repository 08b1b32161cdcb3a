"""Every chosen row of the table, with its pictures."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dwellwise import Client
from dwellwise.wire.benchmarks import BenchmarkSettings
from dwellwise.wire.instruments import Capabilities
from dwellwise.wire.scorers import ScorerInfo
from services.benchmark import figures, report
from services.benchmark.experiments import Experiment, eight_bit
from services.benchmark.table import Method, runnable
from services.core.progress import Progress
from services.files.tables import Row


class Suite(NamedTuple):
    images: Sequence[np.ndarray]
    masks: Sequence[np.ndarray]
    pixel_size_nm: float | None
    scorers: Mapping[str, ScorerInfo]
    """By kind."""
    settings: BenchmarkSettings


def run_suite(client: Client, suite: Suite, out: Path, progress: Progress) -> str:
    """Writes the results into `out`, and gives the table as Markdown."""
    images, masks, pixel_size_nm, scorers, settings = suite
    methods, held = runnable(settings.only, scorers), eight_bit(images)
    height, width = held[0].shape
    experiment = Experiment(
        client,
        held,
        masks,
        Capabilities(
            height=height,
            width=width,
            pixel_size_nm=pixel_size_nm,
            command_overhead_ms=settings.overhead_ms,
        ),
        {kind: scorer.id for kind, scorer in scorers.items()},
        settings.slow_slices,
        settings.slice_thickness_nm,
        settings.seed,
    )
    if "svm" in scorers:
        figures.gain_curves(report.svm_gains(client, scorers["svm"])).savefig(out / "gains.png")
    results: list[tuple[Method, Row]] = []
    for method in methods:
        row = experiment.run(
            method, out, lambda done: progress((len(results) + done) / len(methods))
        )
        results.append((method, row))
        report.write_results(out, results)  # a later row that fails loses none of these
    return report.markdown([row for _, row in results])

"""The function behind each kind of job. Only the process that runs one imports it."""

from datetime import timedelta
from typing import Literal

KINDS = {
    "train": "services.jobs.training:train_scorer",
    "design": "services.kspace.jobs:design_mask",
    "scan": "services.kspace.jobs:run_simulated_scanner",
    "clean": "services.clean.jobs:reconstruct_slices",
    "export": "services.jobs.export:export_session",
    "benchmark": "app.benchmarking:run_benchmark",
}

Lane = Literal["long", "short"]
"""Each has slots of its own, so that an export never waits for a training."""

SHORT = ("scan", "clean", "export")

KEPT = {"export": timedelta(hours=3), "benchmark": timedelta(days=7)}
"""How long after its end a job is deleted with its file. Other kinds stay."""


def lane_of(kind: str) -> Lane:
    return "short" if kind in SHORT else "long"

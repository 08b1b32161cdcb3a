"""Every kind of job, for the server and for its workers."""

from datetime import timedelta

from app.benchmark_job import run_benchmark
from services.mri.jobs import design_mask, run_simulated_scanner
from services.platform.jobs.kinds import JobKind, JobKinds
from services.results.clean.job import reconstruct_slices
from services.results.exports.job import export_session
from services.training.job import train_scorer

JOB_KINDS: JobKinds = {
    "train": JobKind(train_scorer, "long"),
    "design": JobKind(design_mask, "long"),
    "benchmark": JobKind(run_benchmark, "long", kept=timedelta(days=7)),
    "scan": JobKind(run_simulated_scanner, "short"),
    "clean": JobKind(reconstruct_slices, "short"),
    "export": JobKind(export_session, "short", kept=timedelta(hours=3)),
}

"""The function behind each kind of job. Only the process that runs one imports it."""

KINDS = {
    "train": "services.jobs.training:train_scorer",
    "design": "services.kspace.jobs:design_mask",
    "scan": "services.kspace.jobs:run_simulated_scanner",
    "clean": "services.clean.jobs:reconstruct_slices",
}

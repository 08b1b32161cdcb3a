"""What any server needs, and knows no microscopy: storage, jobs, keys, signals and telemetry."""

"""The simulated SEM with its tissue and faults, and the simulated MR scanner."""

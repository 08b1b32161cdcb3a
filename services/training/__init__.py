"""Named scorers: their registry, the job that trains them, and their predictions."""

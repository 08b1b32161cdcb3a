"""Models that read noisy pixels as evidence of a target."""

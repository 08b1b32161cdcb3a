"""The default policy: a cheap survey, then dose where the posterior says that targets are."""

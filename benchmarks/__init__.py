"""Timings and figures. `docs/benchmarks.md` and the other pages give their results."""

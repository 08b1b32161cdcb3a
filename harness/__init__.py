"""Servers, databases and trials that both the tests and the benchmarks run. It is not shipped."""

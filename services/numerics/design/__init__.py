"""Variational Bayesian design in the sparse linear model (Seeger and Nickisch, 2011)."""

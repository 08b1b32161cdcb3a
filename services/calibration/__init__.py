"""Measure an instrument's noise and command overhead, live or from saved pairs of images."""

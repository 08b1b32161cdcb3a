"""Scans a share of the pixels, chosen by information gain. It needs no labels."""

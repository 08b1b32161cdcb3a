"""Cartesian MRI: sessions that choose lines as they scan, and masks designed in advance."""

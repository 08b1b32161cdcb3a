"""Localisation sessions, which find an interval on a line with any noisy sensor."""

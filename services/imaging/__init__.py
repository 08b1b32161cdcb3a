"""Image sessions, in which a microscope scans slice after slice. Start at `loop.py`."""

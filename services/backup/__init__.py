"""Backups of a live store. `take.py` makes one, and `restore.py` brings it back."""

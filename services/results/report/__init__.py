"""A session's printable report, and tables of sessions and slices."""

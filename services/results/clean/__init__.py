"""The clean view: a reconstruction of finished slices, kept apart from what was measured."""

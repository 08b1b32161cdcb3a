"""Keeps a store whole: takes backups of it, restores them, and finds and repairs damage."""

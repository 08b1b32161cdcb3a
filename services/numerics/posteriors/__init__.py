"""Beliefs about where the targets are."""

"""The HTTP application: its middleware and its routes."""

"""The operator's side of an image session: what can be changed while it runs."""

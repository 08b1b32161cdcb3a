"""A slice's layers, which are derived from its stored answers."""

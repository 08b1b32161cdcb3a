"""Exports that the server writes, and the links from which a browser fetches them."""

"""PNG pictures of sessions and specimens, for a viewer."""

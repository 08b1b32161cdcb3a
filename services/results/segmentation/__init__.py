"""The targets of an acquired stack as objects in 3D."""

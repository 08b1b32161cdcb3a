"""Background work, each attempt in a process of its own, here or on a Dask worker."""

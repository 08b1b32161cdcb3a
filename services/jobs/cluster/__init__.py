"""Jobs on Dask distributed, which is an extra. A task carries a job's id and nothing else."""

from importlib.util import find_spec

from services.errors import InvalidError

if find_spec("distributed") is None:
    raise InvalidError("a scheduler needs Dask; install dwellwise-server[dask]")

"""Jobs on Dask distributed, which is an extra. A task carries a job's id and nothing else."""

import logging

from services.core.errors import InvalidError

try:
    import distributed
except ModuleNotFoundError as error:
    raise InvalidError("a scheduler needs Dask; install dwellwise-server[dask]") from error

# Its import gives these a handler and a level, which would bypass the process's own log.
for name in (distributed.__name__, "distributed.client", "tornado", "tornado.application"):
    logger = logging.getLogger(name)
    logger.handlers, logger.propagate = [], True
    logger.setLevel(max(logger.level, logging.WARNING))

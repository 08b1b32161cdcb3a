"""Whether this server should be sent work."""

import asyncio
import logging
from collections.abc import Callable
from functools import partial

from anyio import CapacityLimiter, to_thread

from services.health import probe_blobs, probe_database
from services.storage.store import Store

FRESH_S = 1.0
PATIENCE_S = 2.0

log = logging.getLogger(__name__)


class _Probe:
    """Anyone may ask, so all who ask share one look at a time, and one a second at most."""

    def __init__(self, name: str, look: Callable[[], None]) -> None:
        self.name, self._look = name, look
        self._task: asyncio.Task[bool] | None = None
        self._stale_at = 0.0
        self._thread = CapacityLimiter(1)  # not to queue behind requests

    async def passes(self) -> bool:
        now = asyncio.get_running_loop().time()
        if self._task is None or (self._task.done() and now >= self._stale_at):
            self._task, self._stale_at = asyncio.create_task(self._run()), now + FRESH_S
        done, _ = await asyncio.wait([self._task], timeout=PATIENCE_S)
        return any(task.result() for task in done)

    async def _run(self) -> bool:
        try:
            await to_thread.run_sync(self._look, abandon_on_cancel=True, limiter=self._thread)
        except Exception as error:
            log.warning("the %s does not work: %s", self.name, error)
            return False
        return True


class Readiness:
    def __init__(self, store: Store) -> None:
        self.stopping = False
        self._probes = (
            _Probe("database", partial(probe_database, store)),
            _Probe("blob store", partial(probe_blobs, store)),
        )

    async def faults(self) -> list[str]:
        """They name no address and no cause, which only the log has."""
        if self.stopping:
            return ["the server is stopping"]
        passed = await asyncio.gather(*(probe.passes() for probe in self._probes))
        failed = (probe for probe, ok in zip(self._probes, passed, strict=True) if not ok)
        return [f"the {probe.name} does not work" for probe in failed]

"""Whether this server should be sent work."""

import asyncio

from anyio import CapacityLimiter, to_thread

from services.platform.health import find_fault
from services.platform.storage.store import Store

FRESH_S = 1.0
PATIENCE_S = 2.0


class Readiness:
    """Anyone may ask, so all who ask share one look at the store, and one a second at most."""

    def __init__(self, store: Store) -> None:
        self.stopping = False
        self._store = store
        self._look: asyncio.Task[str | None] | None = None
        self._stale_at = 0.0
        self._thread = CapacityLimiter(1)  # not to queue behind requests

    async def fault(self) -> str | None:
        if self.stopping:
            return "the server is stopping"
        now = asyncio.get_running_loop().time()
        if self._look is None or (self._look.done() and now >= self._stale_at):
            look = to_thread.run_sync(
                find_fault, self._store, abandon_on_cancel=True, limiter=self._thread
            )
            self._look, self._stale_at = asyncio.create_task(look), now + FRESH_S
        done, _ = await asyncio.wait([self._look], timeout=PATIENCE_S)
        return done.pop().result() if done else "the database or the blob store does not answer"

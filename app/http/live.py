"""Live updates for any number of watchers, paced so that watching costs an acquisition little."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from weakref import WeakValueDictionary

from anyio import CapacityLimiter, to_thread
from starlette.concurrency import run_in_threadpool

from app.wiring import Services
from dwellwise.wire.sessions import ENDED
from services.core.errors import NotFoundError
from services.imaging.kind import IMAGE
from services.sessions.status import Update, status_of

LOOK_S = 0.05
SLOW_LOOK_S = 0.25  # at a session that has ended, or that the simulator is running
LONGEST_HOLD_S = 5.0
APART_S = 0.2  # between two sessions' updates, or their pictures would queue
TOLERATED_DELAY = 0.02  # of an acquisition's time
REQUEST_S = 0.004  # what routing a request costs, beyond its drawing
EVENT_PAGE = 1000


class _Watch:
    """One session's newest update. All its watchers get the same, so they share their pictures."""

    def __init__(self) -> None:
        self.lock = asyncio.Lock()
        self.update: Update | None = None
        self.looked_at = self.changed_at = -LONGEST_HOLD_S
        self.process_s = self.drawing_s = 0.0


class Live:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._watches: WeakValueDictionary[str, _Watch] = WeakValueDictionary()
        self._stopping = asyncio.Event()
        self._one_at_a_time = CapacityLimiter(1)
        self._drawing_s = 0.0
        self._latest = _Watch()

    def stop(self) -> None:
        """End every stream, which would otherwise hold up the server's stop."""
        self._stopping.set()

    async def draw[Result](self, work: Callable[[], Result]) -> Result:
        """Viewers take turns, so that they never hold more than one core or one thread."""

        def timed() -> Result:
            began = time.thread_time()
            try:
                return work()
            finally:
                self._drawing_s += time.thread_time() - began + REQUEST_S

        return await to_thread.run_sync(timed, limiter=self._one_at_a_time)

    async def updates(self, id: str, after: int) -> AsyncIterator[tuple[int, Update]]:
        """Each holds the whole state, so only the log needs a cursor: its last event's id."""
        watch = self._watches.setdefault(id, _Watch())
        sent = None
        with suppress(NotFoundError):  # the session was deleted
            while not self._stopping.is_set():
                update = await self._newest(id, watch)
                if update is not sent:
                    events = []
                    if update.last_event > after:
                        read = self._services.sessions.events
                        events = await run_in_threadpool(read, id, after, EVENT_PAGE)
                        after = events[-1].id if events else update.last_event
                    yield after, update.model_copy(update={"events": tuple(events)})
                    sent = update if after >= update.last_event else None
                is_slow = update.session.state in ENDED or _is_simulating(update)
                with suppress(TimeoutError):
                    await asyncio.wait_for(
                        self._stopping.wait(), SLOW_LOOK_S if is_slow else LOOK_S
                    )

    async def _newest(self, id: str, watch: _Watch) -> Update:
        async with watch.lock:
            if watch.update is None or self._is_due(watch, watch.update):
                store, sessions = self._services.store, self._services.sessions
                update = await run_in_threadpool(status_of, store, sessions, id)
                watch.looked_at = time.monotonic()
                if update != watch.update:
                    self._latest = watch
                    watch.update, watch.changed_at = update, watch.looked_at
                    watch.process_s, watch.drawing_s = time.process_time(), self._drawing_s
            assert watch.update is not None
            return watch.update

    def _is_due(self, watch: _Watch, last: Update) -> bool:
        if (now := time.monotonic()) - watch.looked_at < LOOK_S:
            return False
        elapsed_s = now - watch.changed_at
        is_crowding = watch is not self._latest and now - self._latest.changed_at < APART_S
        if is_crowding and elapsed_s < 2 * LONGEST_HOLD_S:
            return False
        drawing_s = self._drawing_s - watch.drawing_s
        working_s = time.process_time() - watch.process_s - drawing_s
        if _is_simulating(last):  # it never waits, though a crowded machine may make it look idle
            working_s = elapsed_s
        return last.session.state != "running" or is_affordable(elapsed_s, drawing_s, working_s)


def _is_simulating(update: Update) -> bool:
    """The simulated SEM runs in this process. Other kinds' simulators are jobs."""
    session = update.session
    return session.kind == IMAGE.name and session.state == "running" and session.is_simulated


def is_affordable(elapsed_s: float, drawing_s: float, working_s: float) -> bool:
    """Whether the drawing that the last update caused has been paid off.

    Drawing delays an acquisition only while the server has other work. So a server that mostly
    waits for a real beam shows each answer at once, and one that is flat out shows fewer.
    """
    busy = min(working_s / elapsed_s, 1) if elapsed_s > 0 else 1
    return drawing_s * busy <= TOLERATED_DELAY * elapsed_s or elapsed_s >= LONGEST_HOLD_S

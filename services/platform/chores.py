"""Work that is repeated for as long as the server runs."""

import logging
import threading
from collections.abc import Callable

from services.core.errors import UnavailableError
from services.platform.storage.leases import Leases

PERIOD_S = 1.0

log = logging.getLogger(__name__)


class Chore:
    """Given `leases`, it is done by one replica at a time."""

    def __init__(self, name: str, work: Callable[[], None], leases: Leases | None = None) -> None:
        self._work, self._leases, self._stopping = work, leases, threading.Event()
        self._thread = threading.Thread(target=self._repeat, name=name)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def _repeat(self) -> None:
        while not self._stopping.wait(PERIOD_S):
            try:
                if self._leases is None or self._leases.acquire(self._thread.name):
                    self._work()
            except UnavailableError as error:
                log.warning("the %s waits: %s", self._thread.name, error)
            except Exception:
                log.exception("the %s met an error, and goes on", self._thread.name)

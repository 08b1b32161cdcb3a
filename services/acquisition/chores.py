"""Work that is repeated for as long as the server runs."""

import logging
import threading
from collections.abc import Callable

PERIOD_S = 1.0

log = logging.getLogger(__name__)


class Chore:
    def __init__(self, name: str, work: Callable[[], None]) -> None:
        self._work, self._stopping = work, threading.Event()
        self._thread = threading.Thread(target=self._repeat, name=name)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def _repeat(self) -> None:
        while not self._stopping.wait(PERIOD_S):
            try:
                self._work()
            except Exception:
                log.exception("the %s met an error, and goes on", self._thread.name)

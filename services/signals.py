"""Tells waiters in this process that a session has changed. The database stays the truth."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Signals:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._listeners: list[tuple[str, Callable[[], object]]] = []

    @contextmanager
    def listening(self, session_id: str, callback: Callable[[], object]) -> Iterator[None]:
        """The callback runs in the sender's thread, so it must return at once."""
        with self._lock:
            self._listeners.append((session_id, callback))
        try:
            yield
        finally:
            with self._lock:
                self._listeners.remove((session_id, callback))

    def send(self, session_id: str) -> None:
        with self._lock:
            for wanted, callback in self._listeners:
                if wanted == session_id:
                    callback()

"""Tells waiters on every replica that a session has changed.

The database stays the truth. A signal between replicas can get lost, so waiters also look again
by themselves.
"""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import Connection, text

from models.base import new_id
from services.core.errors import UnavailableError
from services.platform.storage.database import Database

CHANNEL = "dwellwise"
_NOTIFY = text(f"SELECT pg_notify('{CHANNEL}', :message)")

log = logging.getLogger(__name__)


class Signals:
    def __init__(self, db: Database) -> None:
        self._db, self._me = db, new_id()
        self._lock = threading.Lock()
        self._listeners: list[tuple[str, Callable[[], object]]] = []
        self._thread = threading.Thread(target=self._relay, name="signals", daemon=True)
        self.closed = threading.Event()
        """Set once the server is stopping, so that nobody should wait any more."""

    def start(self) -> None:
        if self._db.is_shared:
            self._thread.start()

    def stop(self) -> None:
        self.close()
        if self._db.is_shared:
            self._thread.join()

    def close(self) -> None:
        self.closed.set()
        self._tell(None)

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
        if self._db.is_shared:
            with suppress(UnavailableError), self._connect() as connection:
                connection.execute(_NOTIFY, {"message": f"{self._me} {session_id}"})
        self._tell(session_id)

    def _tell(self, session_id: str | None) -> None:
        with self._lock:
            for wanted, callback in self._listeners:
                if session_id in (wanted, None):
                    callback()

    def _connect(self) -> Connection:
        return self._db.reading.connect().execution_options(isolation_level="AUTOCOMMIT")

    def _relay(self) -> None:
        while not self.closed.is_set():
            try:
                self._relay_while_connected()
            except Exception as error:
                log.warning("cannot hear the other replicas: %s", error)
                self.closed.wait(1)

    def _relay_while_connected(self) -> None:
        with self._connect() as connection:
            try:
                connection.exec_driver_sql(f"LISTEN {CHANNEL}")
                psycopg = connection.connection.driver_connection
                assert psycopg
                while not self.closed.is_set():
                    for notice in psycopg.notifies(timeout=0.25):
                        sender, _, session_id = notice.payload.partition(" ")
                        if sender != self._me:
                            self._tell(session_id)
            finally:
                connection.invalidate()  # it still listens, so it must not go back to the pool

"""A bridge's memory: what the server has yet to acknowledge, and which face lies under the beam."""

import logging
import sqlite3
import threading
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from dwellwise.instrument import InstrumentError
from dwellwise.wire.sessions import Timing

log = logging.getLogger(__name__)


class Outcome(NamedTuple):
    session: str
    number: int
    """A question's id, or the slice that a cut laid bare."""
    answer: bytes | None
    """As .npy. None for a cut."""
    timing: Timing | None = None
    """Not kept across a restart."""


class Outbox:
    """At most two outcomes wait: one on its way to the server, and the scan made meanwhile."""

    def __init__(self, claimant: str) -> None:
        self.claimant = claimant
        self.waiting: list[Outcome] = []
        self.face, self.cut_in_doubt = 0, False

    def remember(self, face: int, cut_in_doubt: bool) -> None:
        self.face, self.cut_in_doubt = face, cut_in_doubt

    def put(self, outcome: Outcome) -> None:
        self.waiting.append(outcome)

    def clear(self, outcome: Outcome) -> None:
        self.waiting.remove(outcome)

    def set_aside(self, outcome: Outcome) -> None:
        """The server will never take it."""
        self.clear(outcome)


class DiskOutbox(Outbox):
    """Survives a power cut. SQLite gives atomic writes, and a lock, on Windows as well."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        path = folder / "outbox.sqlite"
        self._folder, self._lock = folder, threading.Lock()
        self._db = sqlite3.connect(path, timeout=1, check_same_thread=False)
        try:
            self._db.executescript(
                """PRAGMA page_size=65536; PRAGMA locking_mode=EXCLUSIVE; PRAGMA synchronous=FULL;
                BEGIN EXCLUSIVE;
                CREATE TABLE IF NOT EXISTS claimant (name);
                CREATE TABLE IF NOT EXISTS waiting (session, number, answer);
                CREATE TABLE IF NOT EXISTS face (number, cut_in_doubt);"""
            )
            first = "INSERT INTO claimant SELECT ? WHERE NOT EXISTS (SELECT * FROM claimant)"
            self._db.execute(first, [uuid.uuid4().hex])
            self._db.commit()
        except sqlite3.Error as error:
            self._db.close()
            raise InstrumentError(f"cannot use {folder} ({error}); is a bridge running?") from error
        path.chmod(0o600)  # the folder may be one that others can read
        super().__init__(self._db.execute("SELECT name FROM claimant").fetchone()[0])
        self.waiting = [Outcome(*row) for row in self._db.execute("SELECT * FROM waiting")]
        face, in_doubt = self._db.execute("SELECT * FROM face").fetchone() or (0, False)
        self.face, self.cut_in_doubt = face, bool(in_doubt)

    def remember(self, face: int, cut_in_doubt: bool) -> None:
        if (face, cut_in_doubt) != (self.face, self.cut_in_doubt):
            super().remember(face, cut_in_doubt)
            self._save()

    def put(self, outcome: Outcome) -> None:
        super().put(outcome)
        self._save("INSERT INTO waiting VALUES (?, ?, ?)", outcome[:3])

    def clear(self, outcome: Outcome) -> None:
        super().clear(outcome)
        self._save("DELETE FROM waiting WHERE session = ? AND number = ?", outcome[:2])

    def set_aside(self, outcome: Outcome) -> None:
        """Pixels cannot be had again, so they stay behind as a file."""
        if outcome.answer:
            name = f"refused-{outcome.session}-{outcome.number}.npy"
            (self._folder / name).write_bytes(outcome.answer)
        self.clear(outcome)

    def close(self) -> None:
        self._db.close()

    def _save(self, change: str = "", values: Sequence[Any] = ()) -> None:
        try:
            with self._lock, self._db:
                self._db.execute("DELETE FROM face")
                self._db.execute("INSERT INTO face VALUES (?, ?)", (self.face, self.cut_in_doubt))
                self._db.execute(change, values)
        except sqlite3.OperationalError as error:  # a full disk here is no reason to lose pixels
            log.warning(
                "cannot write to %s (%s), so a result is in memory only", self._folder, error
            )

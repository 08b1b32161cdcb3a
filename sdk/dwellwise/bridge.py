"""Connects an instrument outward to a server, and serves whichever session owns it."""

import logging
import threading
from functools import lru_cache, partial

from dwellwise.connection import Connection, DwellwiseError
from dwellwise.driver import Driver, DriverSettings
from dwellwise.hardware import Hardware
from dwellwise.outbox import Outbox
from dwellwise.session import Session
from dwellwise.wire.instruments import Announcement, InstrumentInfo
from dwellwise.wire.sessions import ENDED

POLL_S = 1.0

log = logging.getLogger(__name__)


class RefusedError(DwellwiseError):
    """Another bridge drives the instrument."""


class Bridge:
    def __init__(
        self,
        connection: Connection,
        name: str,
        hardware: Hardware,
        outbox: Outbox,
        stop: threading.Event,
        replaces: str | None = None,
    ) -> None:
        self._connection, self._name, self._path = connection, name, f"/instruments/{name}"
        self._hardware, self._outbox, self._stop = hardware, outbox, stop
        session = partial(Session, connection)
        self._settings = lru_cache(1)(
            lambda id: DriverSettings.model_validate(session(id).info().settings)
        )
        self._driver = Driver(hardware, outbox, session, stop.is_set)
        self._replaces, self._is_announced = replaces, False
        self._owner: str | None = None

    def run(self) -> None:
        """Outlasts any network or server fault. A stop ends it after the current scan."""
        trouble = None
        while not self._stop.is_set():
            try:
                if not self.step(POLL_S):
                    self._stop.wait(POLL_S)
                trouble = None
            except DwellwiseError as error:
                if error.status in (401, 403) or isinstance(error, RefusedError):
                    raise
                if trouble != (trouble := str(error)):
                    log.warning("%s; waiting", error)
                self._stop.wait(POLL_S)

    def step(self, wait_s: float) -> bool:
        """Says whether a session owns the instrument. After an error it may be called again."""
        try:
            self._owner = self._owner or self._find_owner()
            if (id := self._owner) and self._driver.step(
                id, self._settings(id), wait_s
            ).state in ENDED:
                self._owner = None
        except DwellwiseError as error:
            self._hardware.make_safe()
            self._owner = None
            self._is_announced &= error.status != 404
            raise
        return id is not None

    def _find_owner(self) -> str | None:
        if not self._is_announced:
            self._announce()
        self._driver.deliver()
        known = InstrumentInfo.model_validate(self._connection.get(self._path))
        if known.claimant != self._outbox.claimant or known.face < self._outbox.face:
            self._announce()
        elif known.face > self._outbox.face:
            self._outbox.remember(known.face, known.cut_in_doubt)
        return known.queue[0] if known.queue else None

    def _announce(self) -> None:
        announcement = Announcement(
            **dict(self._hardware.capabilities.declared()),
            claimant=self._outbox.claimant,
            replaces=self._replaces,
            face=self._outbox.face,
            cut_in_doubt=self._outbox.cut_in_doubt,
        )
        try:
            self._connection.put(self._path, announcement.model_dump(mode="json"))
        except DwellwiseError as error:
            if error.status == 409:
                raise RefusedError(str(error), error.status) from None
            raise
        self._replaces, self._is_announced = None, True
        log.info("%s is ready for sessions", self._name)

"""Connects an instrument outward to a server, and serves whichever session owns it."""

import logging
import threading
from functools import lru_cache, partial

from dwellwise.connection import Connection, DwellwiseError
from dwellwise.driver import Driver, DriverSettings
from dwellwise.hardware import Hardware
from dwellwise.outbox import Outbox
from dwellwise.session import Session
from dwellwise.wire.instruments import InstrumentInfo
from dwellwise.wire.sessions import ENDED

POLL_S = 1.0

log = logging.getLogger(__name__)


def run_bridge(
    connection: Connection, name: str, hardware: Hardware, outbox: Outbox, stop: threading.Event
) -> None:
    """Outlasts any network or server fault. Once `stop` is set, it ends after the current scan."""
    path, announced, trouble = f"/instruments/{name}", False, None
    session = partial(Session, connection)
    settings_of = lru_cache(1)(
        lambda id: DriverSettings.model_validate(session(id).info().settings)
    )
    driver, owner = Driver(hardware, outbox, session, stop.is_set), None
    while not stop.is_set():
        try:
            if not announced:
                connection.put(path, hardware.capabilities.declared().model_dump(mode="json"))
                announced = True
                log.info("%s is ready for sessions", name)
            driver.deliver()
            if owner is None:
                queue = InstrumentInfo.model_validate(connection.get(path)).queue
                owner = queue[0] if queue else None
            if owner is None:
                stop.wait(POLL_S)
            elif driver.step(owner, settings_of(owner), POLL_S).state in ENDED:
                owner = None
            trouble = None
        except DwellwiseError as error:
            hardware.make_safe()
            if error.status in (401, 403):
                raise
            if error.status == 404:
                announced, owner = False, None
            if trouble != (trouble := str(error)):
                log.warning("%s; waiting", error)
            stop.wait(POLL_S)

"""Whether the store works, and what it holds. Every replica gives the same figures."""

import logging
from collections.abc import Iterator
from typing import get_args

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import func, select

from dwellwise.wire.scorers import JobState
from dwellwise.wire.sessions import State
from models.jobs import JobRow
from models.sessions import SessionRow
from services.core.errors import is_full
from services.platform.storage.store import Store

log = logging.getLogger(__name__)


def find_fault(store: Store) -> str | None:
    """It names no address and no cause, which only the log gets."""
    part = "database"
    try:
        with store.db.read() as db:
            db.execute(select(1))
        part = "blob store"
        store.check()
        store.blobs.delete(store.blobs.put("probes", b""))
    except Exception as error:
        # A full store passes, as users must still reach it to read and to make room.
        if not is_full(error):
            log.warning("the %s does not work: %s", part, error)
            return f"the {part} does not work"
    return None


class StoreGauges(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[GaugeMetricFamily]:
        for table, states in ((SessionRow, get_args(State)), (JobRow, get_args(JobState))):
            name = table.__tablename__
            with self._store.db.read() as db:
                rows = db.execute(select(table.state, func.count()).group_by(table.state)).all()
            gauge = GaugeMetricFamily(f"dwellwise_{name}", f"Stored {name}", labels=["state"])
            for state, count in (dict.fromkeys(states, 0) | dict(rows)).items():
                gauge.add_metric([state], count)
            yield gauge
        if self._store.location.bucket is None:  # a bucket does not tell
            free = self._store.blobs.free_bytes()
            yield GaugeMetricFamily("dwellwise_free_bytes", "Room left for pixels", free)

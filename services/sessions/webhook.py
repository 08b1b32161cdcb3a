"""Tells the admin's webhook of pauses, stalls, alarms and endings, and that the server is alive."""

import logging
import time
from collections.abc import Mapping
from datetime import timedelta

import httpx
from sqlalchemy import select, update

from dwellwise.wire.sessions import ENDED
from models.base import now
from models.sessions import EventRow, SessionRow
from services.platform.storage.store import Store

GIVE_UP_AFTER = timedelta(days=1)
LONGEST_WAIT_S = 300

log = logging.getLogger(__name__)


class Webhook:
    """An event waits in the database until it is delivered, so it may arrive twice, but arrives."""

    def __init__(self, store: Store, url: str | None, heartbeat_s: float | None) -> None:
        self._store, self._url, self._heartbeat_s = store, url, heartbeat_s
        self._next_beat = self._next_try = self._wait_s = 0.0

    def deliver(self) -> None:
        if time.monotonic() < self._next_try:
            return
        try:
            self._send_events()
            if self._heartbeat_s and time.monotonic() >= self._next_beat:
                self._send_heartbeat()
                self._next_beat = time.monotonic() + self._heartbeat_s
            self._wait_s = 0
        except httpx.HTTPError as error:
            # Its message holds the address, and a chat service's address holds its secret.
            refused = isinstance(error, httpx.HTTPStatusError) and error.response.status_code
            log.warning("the webhook failed (%s)", refused or type(error).__name__)
            self._wait_s = min(2 * self._wait_s or 0.5, LONGEST_WAIT_S)
            self._next_try = time.monotonic() + self._wait_s

    def _send_events(self) -> None:
        waiting = select(EventRow, SessionRow).join(SessionRow).where(EventRow.notify)
        with self._store.db.read() as db:
            rows = db.execute(waiting.order_by(EventRow.id).limit(100)).all()
        settled = []
        try:
            for event, session in rows:
                if session.kind == "image" and now() - event.at < GIVE_UP_AFTER:
                    text = f"{session.name or session.id}: {event.kind}: {event.message}"
                    facts = {"id": event.id, "at": event.at.isoformat(), "message": event.message}
                    self._post(event.kind, text, facts | {"session": _summary(session)})
                settled.append(event.id)
        finally:
            if settled:
                with self._store.db.write() as db:
                    db.execute(
                        update(EventRow).where(EventRow.id.in_(settled)).values(notify=False)
                    )

    def _send_heartbeat(self) -> None:
        unended = select(SessionRow).filter_by(kind="image").where(SessionRow.state.not_in(ENDED))
        with self._store.db.read() as db:
            rows = db.scalars(unended.order_by(SessionRow.created_at.desc()).limit(100)).all()
        lines = [f"{r.name or r.id}: {r.state}, {r.slices_done} of {r.slices} slices" for r in rows]
        facts = {"at": now().isoformat(), "sessions": [_summary(row) for row in rows]}
        self._post("heartbeat", "\n".join(lines) or "no session is open", facts)

    def _post(self, event: str, text: str, facts: Mapping[str, object]) -> None:
        if self._url:
            body = {"event": event, "text": text, **facts}
            httpx.post(self._url, json=body, timeout=10).raise_for_status()


def _summary(row: SessionRow) -> dict[str, object]:
    return {name: getattr(row, name) for name in ("id", "name", "state", "slices", "slices_done")}

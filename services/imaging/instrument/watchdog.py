"""Notices an instrument that has fallen silent."""

import time

from sqlalchemy import or_, select

from dwellwise.wire.sessions import cut_deadline_s, deadline_s
from models.sessions import EventRow, SessionRow
from services.imaging.instrument.handshake import doubt_cut
from services.imaging.kind import IMAGE, settings_of
from services.platform.storage.store import Store
from services.sessions.lifecycle import Sessions

STALL_GRACES = 20  # ten minutes by default: a short network fault mends itself

type Standing = tuple[object, ...]
"""Where a session stands. It changes whenever the instrument gets on."""


class Watchdog:
    """Its clocks start anew with the server, so a bridge has time to report what it did."""

    def __init__(self, store: Store, sessions: Sessions) -> None:
        self._store, self._sessions = store, sessions
        self._due: dict[Standing, float] = {}

    def look(self) -> None:
        is_driven = or_(SessionRow.claimant.is_not(None), ~SessionRow.is_simulated)
        query = select(SessionRow).filter_by(state="running", kind=IMAGE.name).where(is_driven)
        with self._store.db.read() as db:
            rows = {_standing(row): row for row in db.scalars(query)}
        now = time.monotonic()
        self._due = {key: self._due.get(key) or now + _patience_s(row) for key, row in rows.items()}
        for key, row in rows.items():
            if now >= self._due[key]:
                self._raise_alarm(row.id, key)
                self._due[key] = float("inf")

    def _raise_alarm(self, id: str, standing: Standing) -> None:
        with self._sessions.changing(id) as (db, session):
            if _standing(session) != standing:
                return
            silence = f"the instrument has been silent for {_patience_s(session):.0f} s"
            if session.cut:
                doubt_cut(db, session, silence)
            else:  # the session runs on, so that an instrument which comes back can carry on
                db.add(EventRow(session_id=id, kind="stalled", message=silence, notify=True))


def _standing(row: SessionRow) -> Standing:
    return row.id, row.state, row.version, row.retries, row.cut, row.tally.get("questions")


def _patience_s(row: SessionRow) -> float:
    settings = settings_of(row)
    if row.cut:  # the instrument's own deadline comes first
        return cut_deadline_s(settings.cut_time_s, 2 * settings.grace_s)
    instrument = settings.instrument
    frame = instrument.height, instrument.width
    longest_s = instrument.seconds(*instrument.work(frame, settings.full_scans))
    if row.surface is None:  # a plain script cuts without a word
        longest_s += settings.cut_time_s
    return deadline_s(longest_s, STALL_GRACES * settings.grace_s)

"""What to do about debris on the face, and about a cut that has taken nothing off.

Only an instrument that confirms is ever made to wait or to scan again. A plain script is warned.
"""

from sqlalchemy import func, select

from dwellwise.wire.sessions import Flaw, SessionSettings
from models.imaging import QuestionRow, SectorRow
from models.sessions import SessionRow
from services.core.geometry import Rect
from services.imaging.instrument.dose_ledger import discard
from services.platform.storage.database import Transaction
from services.sessions.states import pause_if_running, warn

DEBRIS = "the face was hidden"
"""The `failure` of the answers that were taken out of the image for it."""


def restarts_for_debris(
    db: Transaction, session: SessionRow, sector: SectorRow, settings: SessionSettings, place: Rect
) -> bool:
    """Whether the sector starts its slice again: once after a sweep, and once after a pause."""
    seen = f"something such as debris has hidden the tissue in {place}"
    most = _most_restarts(db, session)
    pauses = settings.on_debris == "pause" and sector.restarts == 1
    if not settings.instrument.confirms or not (sector.restarts == 0 or pauses):
        return _goes_on(db, session, seen)
    restarts = _has_dose_left(db, session, sector, settings)
    if settings.on_debris == "pause" and most < 2 and (pauses or not restarts):
        advice = "Clean the face if you can, and resume to scan it once more and go on"
        if not restarts:
            advice = "The damage limit allows no other scan, so resume to go on with it"
        pause_if_running(db, session, f"{seen} on slice {session.slices_done}. {advice}")
    elif restarts and not most:
        warn(db, session, f"{seen}; the face is swept, if the instrument can, and scanned again")
    if not restarts:
        return _goes_on(db, session, seen)
    discard(db, session, sector.index, DEBRIS)
    sector.restarts, sector.round, sector.turn = sector.restarts + 1, 0, -1
    return True


def is_sweep_due(db: Transaction, session: SessionRow, sector: SectorRow) -> bool:
    """A sweep covers the whole face, so a slice gets one at most."""
    swept = select(QuestionRow.id).filter_by(session_id=session.id, slice=session.slices_done)
    return sector.restarts > 0 and db.scalar(swept.filter_by(sweep=True).limit(1)) is None


def judge_cut(db: Transaction, session: SessionRow, settings: SessionSettings) -> str | None:
    """Once a slice's every sector is done. Returns a reason to pause before the next cut."""
    verdicts = set(db.scalars(select(SectorRow.is_new_face).filter_by(session_id=session.id)))
    if verdicts - {None} != {False}:
        return None
    slice = session.slices_done
    is_repeat = slice - 1 in session.flawed_slices.get("unchanged", ())
    _mark(session, "unchanged")
    message = (
        f"the face has not changed since slice {slice - 1}, so the cut may have taken nothing off"
    )
    warn(db, session, message, notify=True)
    if is_repeat and settings.instrument.confirms and settings.on_unchanged == "pause":
        return f"slices {slice - 2} to {slice} show one face; check the knife or mill, and resume"
    return None


def _goes_on(db: Transaction, session: SessionRow, seen: str) -> bool:
    warn(db, session, f"{seen}, and the slice is stored with it", notify=True)
    _mark(session, "debris")
    return False


def _most_restarts(db: Transaction, session: SessionRow) -> int:
    return db.scalar(select(func.max(SectorRow.restarts)).filter_by(session_id=session.id)) or 0


def _has_dose_left(
    db: Transaction, session: SessionRow, sector: SectorRow, settings: SessionSettings
) -> bool:
    here = {"session_id": session.id, "slice": session.slices_done, "sector": sector.index}
    fired = db.scalar(select(func.sum(QuestionRow.scans)).filter_by(**here, exposed=True)) or 0
    return fired + settings.full_scans <= (session.damage_limit_scans or float("inf"))


def _mark(session: SessionRow, flaw: Flaw) -> None:
    slices = {*session.flawed_slices.get(flaw, ()), session.slices_done}
    session.flawed_slices = session.flawed_slices | {flaw: sorted(slices)}

"""The account of exposures: the ones in the image, and the ones whose pixels were lost."""

from sqlalchemy import delete, select

from dwellwise.wire.sessions import ENDED
from models.imaging import PolicyStateRow, QuestionRow
from models.sessions import EventRow, PosteriorRow, SessionRow
from services.core.geometry import Rect
from services.imaging.questions import mask_of, questions_of, reissue
from services.imaging.slices.merging import merge
from services.platform.storage.database import Transaction
from services.sessions.states import add_to_tally, pause_if_running


def why_too_much(db: Transaction, session: SessionRow, row: QuestionRow) -> str | None:
    """Whether firing would take a pixel past the damage limit."""
    lost = questions_of(session.id, row.slice, row.sector).filter_by(exposed=True)
    lost = lost.where(QuestionRow.status.in_(("failed", "superseded")))
    # A policy stays within the full dose, so only a lost exposure can bring the limit in reach.
    if (
        not session.tally.get("lost_questions")
        or db.scalar(lost.with_only_columns(QuestionRow.id).limit(1)) is None
    ):
        return None
    fired = db.scalars(questions_of(session.id, row.slice, row.sector).filter_by(exposed=True))
    mask, aim = mask_of(row), Rect.of(row)
    dose = merge(fired, {row.sector: aim}, aim, None).scans
    peak = int(dose.max(initial=0, where=True if mask is None else mask)) + row.scans
    if session.damage_limit_scans is None or peak <= session.damage_limit_scans:
        return None
    return (
        f"question {row.id} would bring a pixel to {peak} scans, over the damage limit of "
        f"{session.damage_limit_scans}; raise the limit, or accept a rejected frame"
    )


def book_answer(session: SessionRow, row: QuestionRow) -> None:
    if row.status == "failed":
        _count(session, row, "lost_", -1)
    row.status = "answered"
    _count(session, row, "", 1)


def book_failure(
    db: Transaction,
    session: SessionRow,
    row: QuestionRow,
    reason: str,
    *,
    refocus: bool = False,
    pause: bool = False,
) -> None:
    """Ask again under a new id, and call the operator whenever the retries are spent."""
    row.status, row.failure = "failed", reason
    if row.exposed:
        _count(session, row, "lost_", 1)
    message = f"question {row.id} failed: {reason}"
    db.add(EventRow(session_id=session.id, kind="warning", slice=row.slice, message=message))
    if session.state not in ENDED:
        db.add(reissue(session, row, refocus))
    if pause or (row.attempt + 1) % (session.settings["retries"] + 1) == 0:
        pause_if_running(db, session, f"{message} (attempt {row.attempt + 1})")


def discard(db: Transaction, session: SessionRow, sector: int | None, why: str | None) -> None:
    """Takes the open slice's answers out of the image, in one sector or in all.

    They stay stored, and their dose stays in the ledger.
    """
    here = {"session_id": session.id, "slice": session.slices_done}
    here |= {} if sector is None else {"sector": sector}
    for row in db.scalars(select(QuestionRow).filter_by(**here, status="answered")):
        _count(session, row, "", -1)
        _count(session, row, "lost_", 1)
        row.status, row.failure = "superseded", why
    db.execute(delete(PolicyStateRow).filter_by(**here, role="state"))
    db.execute(delete(PosteriorRow).filter_by(**here))


def _count(session: SessionRow, row: QuestionRow, prefix: str, times: int) -> None:
    work = {"questions": 1, "pixel_scans": row.lit_pixels * row.scans, "lines": row.lines}
    add_to_tally(session, {prefix + name: times * each for name, each in work.items()})

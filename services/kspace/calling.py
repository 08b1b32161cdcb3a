"""Starts the simulated scanner, which is a job that lasts as long as its session runs."""

from sqlalchemy import select

from models.jobs import JobRow
from models.sessions import SessionRow
from services.storage.database import Transaction

KIND = "kspace"


def call_scanner(db: Transaction, session: SessionRow) -> None:
    """One that is still running may be on its way out. Two give the same answers, so both may."""
    if session.kind == KIND and session.settings["instrument"]["driver"] == "simulated":
        job = {"kind": "scan", "session_id": session.id}
        if not db.scalar(select(JobRow.id).filter_by(**job, state="queued").limit(1)):
            db.add(JobRow(**job, request={}, owner=session.owner, group=session.group))

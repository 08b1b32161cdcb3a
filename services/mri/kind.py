"""K-space sessions as a kind. A simulated scanner is a job that lasts while its session runs."""

from sqlalchemy import select

from models.jobs import JobRow
from models.sessions import SessionRow
from services.platform.jobs.queue import add_job
from services.platform.storage.database import Transaction
from services.platform.storage.store import Caller
from services.sessions.kinds import Kind


def start_scanner(db: Transaction, session: SessionRow) -> None:
    """One that is still running may be on its way out. Two give the same answers, so both may."""
    queued = select(JobRow.id).filter_by(kind="scan", session_id=session.id, state="queued")
    if session.is_simulated and not db.scalar(queued.limit(1)):
        add_job(db, Caller(session.owner, session.group), "scan", None, session.id)


KSPACE = Kind("kspace", "measures no k-space", on_resume=start_scanner)

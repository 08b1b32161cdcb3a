"""Background work."""

from datetime import datetime
from typing import Any

from sqlalchemy.orm import Mapped, mapped_column

from models.base import Base, Owned


class JobRow(Owned, Base):
    __tablename__ = "jobs"

    kind: Mapped[str]
    request: Mapped[dict[str, Any]]
    session_id: Mapped[str | None] = mapped_column(index=True)
    """No foreign key: with sessions and scorers it would form a cycle."""
    state: Mapped[str] = mapped_column(default="queued", index=True)
    progress: Mapped[float] = mapped_column(default=0.0)
    error: Mapped[str | None]
    result: Mapped[dict[str, Any] | None]
    attempt: Mapped[int] = mapped_column(default=0, server_default="0")
    """Counts its starts. Only the process of the latest may report on it."""
    interruptions: Mapped[int] = mapped_column(default=0, server_default="0")
    """How many attempts died with their machine or their worker."""
    ended_at: Mapped[datetime | None]

    @property
    def folder(self) -> str:
        """Of its blobs, which go when the job or its session does."""
        parent = f"sessions/{self.session_id}/" if self.session_id else ""
        return f"{parent}jobs/{self.id}"

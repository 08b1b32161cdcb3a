"""Trained scorers."""

from typing import Any

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column, relationship

from models.base import Base, Owned, blob_key
from models.jobs import JobRow


class ScorerRow(Owned, Base):
    __tablename__ = "scorers"

    name: Mapped[str] = mapped_column(index=True)
    kind: Mapped[str]
    pixel_size_nm: Mapped[float | None]
    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"))
    job: Mapped[JobRow] = relationship(lazy="joined")
    blob: Mapped[str | None] = blob_key("the scorer {name!r}")
    summary: Mapped[dict[str, Any]] = mapped_column(default=dict)

    @property
    def settings(self) -> dict[str, Any]:
        return self.job.request

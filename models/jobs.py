"""Background work."""

from typing import Any

from sqlalchemy.orm import Mapped, mapped_column

from models.base import Base, Owned


class JobRow(Owned, Base):
    __tablename__ = "jobs"

    kind: Mapped[str]
    request: Mapped[dict[str, Any]]
    state: Mapped[str] = mapped_column(default="queued", index=True)
    progress: Mapped[float] = mapped_column(default=0.0)
    error: Mapped[str | None]

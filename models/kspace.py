"""Uploaded MR data, and a k-space session's questions."""

from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from models.base import Base, Owned
from models.sessions import SessionId


class SeriesRow(Owned, Base):
    """Fully sampled slices of one shape: training images, or a simulated scanner's subject."""

    __tablename__ = "series"

    name: Mapped[str]
    description: Mapped[dict[str, Any]]
    """Its size, and how its file was read."""


class SeriesSliceRow(Base):
    __tablename__ = "series_slices"

    series_id: Mapped[str] = mapped_column(
        ForeignKey("series.id", ondelete="CASCADE"), primary_key=True
    )
    number: Mapped[int] = mapped_column(primary_key=True)
    blob: Mapped[str]
    """Centred k-space."""


class LineQuestionRow(Base):
    __tablename__ = "line_questions"

    session_id: Mapped[SessionId] = mapped_column(primary_key=True)
    id: Mapped[int] = mapped_column(primary_key=True)
    """Counts from 1 within the session."""
    lines: Mapped[list[int]]
    gain: Mapped[float | None]
    blob: Mapped[str | None]
    """The answer, as received."""
    answered_at: Mapped[datetime | None]
    bound: Mapped[float | None]
    """Of the posterior that followed the answer."""

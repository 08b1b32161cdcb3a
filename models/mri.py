"""Uploaded MR data, and a k-space session's questions."""

from typing import Any

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from models.base import Asked, Base, Owned, blob_key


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
    blob: Mapped[str] = blob_key("slice {number} of series {series_id}")
    """Centred k-space."""


class LineQuestionRow(Asked, Base):
    __tablename__ = "line_questions"

    lines: Mapped[list[int]]
    gain: Mapped[float | None]
    blob: Mapped[str | None] = blob_key("the answer to question {id} of session {session_id}")
    """The answer, as received."""
    bound: Mapped[float | None]
    """Of the posterior that followed the answer."""

"""What users mark for training: brush strokes, and verdicts on the audit's patches."""

from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from models.base import Base, now


class PaintRow(Base):
    __tablename__ = "paintings"

    specimen_id: Mapped[str] = mapped_column(
        ForeignKey("specimens.id", ondelete="CASCADE"), primary_key=True
    )
    slice: Mapped[int] = mapped_column(primary_key=True)
    target_pixels: Mapped[int]
    background_pixels: Mapped[int]
    arrays: Mapped[bytes] = mapped_column(deferred=True)
    """See `specimens.paint`. Strokes compress well, so one transaction can replace a row."""


class MarkRow(Base):
    """Has its own copy of the pixels, so that it stays a specimen's label if its session goes."""

    __tablename__ = "marks"

    session_id: Mapped[str] = mapped_column(primary_key=True)
    slice: Mapped[int] = mapped_column(primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    specimen_id: Mapped[str | None] = mapped_column(
        ForeignKey("specimens.id", ondelete="SET NULL"), index=True
    )
    verdict: Mapped[str]
    at: Mapped[datetime] = mapped_column(default=now)
    target_pixels: Mapped[int]
    background_pixels: Mapped[int]
    arrays: Mapped[bytes] = mapped_column(deferred=True)
    """Holds `image` and `paint`, of the patch and its surroundings."""


class LessonRow(Base):
    """One labelled slice or marked patch, as it was when a training job was asked for."""

    __tablename__ = "lessons"

    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    slice: Mapped[int | None]
    """Of the job's specimen. Null for a marked patch."""
    has_mask: Mapped[bool]
    """A mask never changes, so it is not copied."""
    arrays: Mapped[bytes | None]
    """A copy of the painting's or the mark's."""

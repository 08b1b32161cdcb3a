"""A localisation's questions and their scalar answers."""

from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from models.base import Base
from models.sessions import SessionId


class ScalarQuestionRow(Base):
    __tablename__ = "scalar_questions"

    session_id: Mapped[SessionId] = mapped_column(primary_key=True)
    id: Mapped[int] = mapped_column(primary_key=True)
    """Counts from 1 within the session. The posterior of the same round follows its answer."""
    a: Mapped[float]
    b: Mapped[float]
    k: Mapped[int]
    cost: Mapped[float]
    u: Mapped[float]
    gain: Mapped[float]
    y: Mapped[float | None]
    answered_at: Mapped[datetime | None]

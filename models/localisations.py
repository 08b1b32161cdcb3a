"""A localisation's questions and their scalar answers."""

from sqlalchemy.orm import Mapped

from models.base import Asked, Base


class ScalarQuestionRow(Asked, Base):
    """The posterior of the round that is its id follows its answer."""

    __tablename__ = "scalar_questions"

    a: Mapped[float]
    b: Mapped[float]
    k: Mapped[int]
    cost: Mapped[float]
    u: Mapped[float]
    gain: Mapped[float]
    y: Mapped[float | None]

"""An image session's questions, and its policy's state on each tile."""

from datetime import datetime
from typing import Any

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from models.base import Base
from models.sessions import SessionId


class QuestionRow(Base):
    __tablename__ = "questions"
    __table_args__ = (
        Index(None, "session_id", "slice", "tile", "round"),
        Index(None, "session_id", "status", "id"),
    )

    session_id: Mapped[SessionId] = mapped_column(primary_key=True)
    id: Mapped[int] = mapped_column(primary_key=True)
    """Counts from 1 within the session."""
    number: Mapped[int]
    """As `id`, but a retry keeps the number of the question that it repeats."""
    attempt: Mapped[int] = mapped_column(default=0)
    slice: Mapped[int]
    tile: Mapped[int]
    round: Mapped[int]
    """The tile's step that is handed the answer."""
    ask: Mapped[int]
    """The number of the first question into which the instrument's limits split one ask."""
    top: Mapped[int]
    bottom: Mapped[int]
    a: Mapped[int]
    b: Mapped[int]
    k: Mapped[int]
    scans: Mapped[int]
    mask_bits: Mapped[bytes | None]
    """Zstandard over `numpy.packbits`."""
    lit_pixels: Mapped[int]
    gain: Mapped[float | None]
    status: Mapped[str] = mapped_column(default="open")
    claimant: Mapped[str | None]
    exposed: Mapped[bool] = mapped_column(default=False)
    """The dose ledger: set before the beam fires, or else when its pixels arrive."""
    failure: Mapped[str | None]
    refocus: Mapped[bool] = mapped_column(default=False)
    blob: Mapped[str | None]
    """A failed question's is kept too, but is no part of the image."""
    shift_rows: Mapped[int] = mapped_column(default=0)
    shift_columns: Mapped[int] = mapped_column(default=0)
    """How far from its aim the answer lies on the survey."""
    answered_at: Mapped[datetime | None]
    score: Mapped[float | None]
    entropy: Mapped[float | None]
    """Of an `interval` session's posterior once the answer was read, in bits."""
    triangle: Mapped[bytes | None] = mapped_column(deferred=True)
    """That posterior itself, for Algorithm 1: see `acquisition.beliefs`."""


class TileRow(Base):
    __tablename__ = "tiles"
    __table_args__ = (Index(None, "session_id", "turn"),)

    session_id: Mapped[SessionId] = mapped_column(primary_key=True)
    index: Mapped[int] = mapped_column(primary_key=True)
    top: Mapped[int]
    bottom: Mapped[int]
    a: Mapped[int]
    b: Mapped[int]
    round: Mapped[int] = mapped_column(default=0)
    """Of the next step."""
    turn: Mapped[int | None]
    """The tile with the lowest turn steps next. Null while a tile waits or is done."""
    done: Mapped[bool] = mapped_column(default=False)


class PolicyStateRow(Base):
    """Kept apart from the tile's row, which SQLite would otherwise rewrite whole at every step."""

    __tablename__ = "policy_states"

    session_id: Mapped[SessionId] = mapped_column(primary_key=True)
    tile: Mapped[int] = mapped_column(primary_key=True)
    slice: Mapped[int] = mapped_column(primary_key=True)
    """The slice whose steps read it."""
    role: Mapped[str] = mapped_column(primary_key=True)
    """`state` or `carried`."""
    version: Mapped[int]
    arrays: Mapped[bytes]


class InstrumentRow(Base):
    """What a bridge last announced."""

    __tablename__ = "instruments"

    name: Mapped[str] = mapped_column(primary_key=True)
    capabilities: Mapped[dict[str, Any]]
    announced_at: Mapped[datetime]

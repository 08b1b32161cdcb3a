"""An image session's questions, and its policy's state on each sector."""

from datetime import datetime
from typing import Any

from sqlalchemy import Index, false
from sqlalchemy.orm import Mapped, mapped_column

from models.base import Asked, Base, blob_key
from models.sessions import SessionId


class QuestionRow(Asked, Base):
    __tablename__ = "questions"
    __table_args__ = (
        Index(None, "session_id", "slice", "sector", "round"),
        Index(None, "session_id", "status", "id"),
    )

    number: Mapped[int]
    """As `id`, but a retry keeps the number of the question that it repeats."""
    attempt: Mapped[int] = mapped_column(default=0)
    slice: Mapped[int]
    sector: Mapped[int]
    round: Mapped[int]
    """The sector's step that is handed the answer."""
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
    lines: Mapped[int] = mapped_column(default=0, server_default="0")
    """Or runs of lit pixels, over all its frames."""
    gain: Mapped[float | None]
    status: Mapped[str] = mapped_column(default="open")
    claimant: Mapped[str | None]
    exposed: Mapped[bool] = mapped_column(default=False)
    """The dose ledger: set before the beam fires, or else when its pixels arrive."""
    failure: Mapped[str | None]
    refocus: Mapped[bool] = mapped_column(default=False)
    sweep: Mapped[bool] = mapped_column(default=False, server_default=false())
    blob: Mapped[str | None] = blob_key(
        "the answer to question {id} on slice {slice} of session {session_id}"
    )
    """A failed question's is kept too, but is no part of the image."""
    shift_rows: Mapped[int] = mapped_column(default=0)
    shift_columns: Mapped[int] = mapped_column(default=0)
    """How far from its aim the answer lies on the survey."""
    score: Mapped[float | None]
    entropy: Mapped[float | None]
    """Of an `interval` session's posterior once the answer was read, in bits."""
    triangle: Mapped[bytes | None] = mapped_column(deferred=True)
    """That posterior itself, for Algorithm 1: see `imaging.beliefs`."""


class SectorRow(Base):
    __tablename__ = "sectors"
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
    """The sector with the lowest turn steps next. Null while a sector waits or is done."""
    done: Mapped[bool] = mapped_column(default=False)
    restarts: Mapped[int] = mapped_column(default=0, server_default="0")
    """How often debris has made it start this slice again."""
    is_new_face: Mapped[bool | None]
    """Once it is done with the slice, if its pixels tell."""


class PolicyStateRow(Base):
    """Kept apart from the sector's row, which SQLite would else rewrite whole at every step."""

    __tablename__ = "policy_states"

    session_id: Mapped[SessionId] = mapped_column(primary_key=True)
    sector: Mapped[int] = mapped_column(primary_key=True)
    slice: Mapped[int] = mapped_column(primary_key=True)
    """The slice whose steps read it."""
    role: Mapped[str] = mapped_column(primary_key=True)
    """`state` or `carried`."""
    version: Mapped[int]
    arrays: Mapped[bytes]


class InstrumentRow(Base):
    """What a bridge last announced, and the state that outlasts the instrument's sessions."""

    __tablename__ = "instruments"

    name: Mapped[str] = mapped_column(primary_key=True)
    capabilities: Mapped[dict[str, Any]]
    announced_at: Mapped[datetime]
    claimant: Mapped[str | None]
    """The only bridge that may fire or cut."""
    face: Mapped[int] = mapped_column(default=0, server_default="0")
    """Rises whenever other tissue may come under the beam. The bridge keeps its own copy."""
    cut_in_doubt: Mapped[bool] = mapped_column(default=False, server_default=false())

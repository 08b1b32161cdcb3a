"""Sessions of any kind, with their posteriors and events."""

from datetime import datetime
from typing import Annotated, Any

from sqlalchemy import BigInteger, ForeignKey, Index, Integer, UniqueConstraint, false
from sqlalchemy.orm import Mapped, mapped_column, relationship

from models.base import Base, Owned, now

SessionId = Annotated[str, mapped_column(ForeignKey("sessions.id", ondelete="CASCADE"))]

LISTED = (
    *("created_at", "id", "group", "kind", "state", "name"),
    *("searched", "is_simulated", "slices_done", "saved_s"),
)
"""All that a list filters, sorts or sums by, so that it reads only its own page's rows."""
LONGEST_SEARCHED = 300  # characters; PostgreSQL's index entries hold 2,704 bytes


class SessionRow(Owned, Base):
    __tablename__ = "sessions"
    __table_args__ = (
        UniqueConstraint("owner", "idempotency_key"),
        Index("ix_sessions_listed", *LISTED),
    )

    name: Mapped[str | None]
    kind: Mapped[str]
    settings: Mapped[dict[str, Any]]
    scorer_id: Mapped[str | None] = mapped_column(ForeignKey("scorers.id"), index=True)
    idempotency_key: Mapped[str | None]
    request_digest: Mapped[str]
    state: Mapped[str] = mapped_column(default="running", index=True)
    reason: Mapped[str | None]
    version: Mapped[int] = mapped_column(default=0)
    """Counts the policy's steps, so that a step computed from stale state cannot commit."""
    slices: Mapped[int] = mapped_column(default=0)
    slices_done: Mapped[int] = mapped_column(default=0)
    questions_issued: Mapped[int] = mapped_column(default=0)
    tally: Mapped[dict[str, Any]] = mapped_column(default=dict)
    """Running sums, by name."""
    saved_s: Mapped[float] = mapped_column(default=0.0)
    """Against uniform scanning, on the finished slices. A column, so that lists can sum it."""
    changes: Mapped[int] = mapped_column(default=0)
    """Counts its `ChangeRow`s, so that the loop looks for none in vain."""
    change_rows: Mapped[list[ChangeRow]] = relationship(order_by="ChangeRow.number", viewonly=True)
    retries: Mapped[int] = mapped_column(default=0)
    """How many of the questions issued repeat one that failed."""
    instrument: Mapped[str | None] = mapped_column(index=True)
    """The name of the bridged instrument that it owns, or queues for."""
    claimant: Mapped[str | None]
    """The only one who may fire or cut."""
    surface: Mapped[int | None]
    """The slice under the beam. Null unless the instrument confirms its cuts."""
    cut: Mapped[str | None]
    """`begun` or `doubtful` while the surface is on its way to the next slice."""
    is_face_lost: Mapped[bool] = mapped_column(default=False, server_default=false())
    """The instrument has gone on past `surface`, so the session can never run again."""
    drift_px: Mapped[int] = mapped_column(default=0, server_default="0")
    """What registration has found, where that is more than the instrument declared."""
    flawed_slices: Mapped[dict[str, Any]] = mapped_column(default=dict, server_default="{}")
    """A list of slices for each `Flaw`."""
    damage_limit_scans: Mapped[int | None]
    last_frame: Mapped[str | None]
    """The fingerprint of the last good answer."""
    is_simulated: Mapped[bool] = mapped_column(default=False, server_default=false())
    searched: Mapped[str] = mapped_column(default="", server_default="")
    """Its name, instrument, policy and scorer, case-folded. This and `is_simulated` repeat what
    `settings` holds, so that a list parses no JSON but its own page's."""


class ChangeRow(Base):
    """The scorer and the `always` regions that replace a session's own, from a slice on."""

    __tablename__ = "changes"

    session_id: Mapped[SessionId] = mapped_column(primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    slice: Mapped[int]
    at: Mapped[datetime] = mapped_column(default=now)
    scorer: Mapped[str | None]
    scorer_id: Mapped[str | None] = mapped_column(ForeignKey("scorers.id"), index=True)
    always: Mapped[list[dict[str, int]]]


class PosteriorRow(Base):
    __tablename__ = "posteriors"
    __table_args__ = (Index(None, "session_id", "slice", "sector"), {"sqlite_autoincrement": True})

    id: Mapped[int] = mapped_column(BigInteger().with_variant(Integer, "sqlite"), primary_key=True)
    """Every step takes one, so a facility would use up 32 bits. SQLite's integers have 64."""
    session_id: Mapped[SessionId]
    slice: Mapped[int] = mapped_column(default=0)
    sector: Mapped[int] = mapped_column(default=0)
    round: Mapped[int]
    arrays: Mapped[bytes] = mapped_column(deferred=True)


class EventRow(Base):
    __tablename__ = "events"
    __table_args__ = (Index(None, "session_id", "id"), {"sqlite_autoincrement": True})

    id: Mapped[int] = mapped_column(primary_key=True)
    session_id: Mapped[SessionId]
    at: Mapped[datetime] = mapped_column(default=now)
    kind: Mapped[str]
    slice: Mapped[int | None]
    message: Mapped[str]
    notify: Mapped[bool] = mapped_column(default=False, index=True)
    """Whether the webhook has yet to hear of it."""

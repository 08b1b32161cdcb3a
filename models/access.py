"""Keys, what stands in for them in a browser, and the record of who did what."""

from datetime import datetime

from sqlalchemy import ForeignKey, Index, false
from sqlalchemy.orm import Mapped, mapped_column

from models.base import Base, new_id, now


class KeyRow(Base):
    """A revoked key stays, since the record names it."""

    __tablename__ = "keys"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    digest: Mapped[str] = mapped_column(unique=True)
    name: Mapped[str] = mapped_column(index=True)
    role: Mapped[str]
    group: Mapped[str | None]
    created_at: Mapped[datetime] = mapped_column(default=now)
    revoked_at: Mapped[datetime | None]
    is_suspended: Mapped[bool] = mapped_column(default=False, server_default=false())
    """It came back from a backup, which cannot know whether it was revoked later."""


class PassRow(Base):
    """A sign-in link's code, or a browser's token."""

    __tablename__ = "passes"

    digest: Mapped[str] = mapped_column(primary_key=True)
    key_id: Mapped[str | None] = mapped_column(ForeignKey("keys.id"))
    """Null for the server's own key."""
    is_link: Mapped[bool]
    expires_at: Mapped[datetime] = mapped_column(index=True)


class ActionRow(Base):
    """It has no foreign keys, so that it outlives what it tells of."""

    __tablename__ = "actions"
    __table_args__ = tuple(Index(None, each, "id") for each in ("group", "subject", "who"))

    id: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[datetime] = mapped_column(default=now)
    who: Mapped[str]
    key_id: Mapped[str | None]
    group: Mapped[str | None]
    action: Mapped[str]
    path: Mapped[str]
    subject: Mapped[str | None]
    request: Mapped[str | None]

"""What the tables share."""

import uuid
from datetime import UTC, datetime
from typing import Any, ClassVar

from sqlalchemy import JSON, DateTime, Dialect, Double, ForeignKey, MetaData, String, TypeDecorator
from sqlalchemy.orm import DeclarativeBase, Mapped, MappedColumn, mapped_column


def now() -> datetime:
    return datetime.now(UTC)


def new_id() -> str:
    return uuid.uuid4().hex


class UtcTime(TypeDecorator[datetime]):
    """Stored without a zone, which SQLite would drop anyway."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class BlobKey(TypeDecorator[str]):
    """Names a blob. A backup copies the blobs of every column of this type, and no others."""

    impl = String
    cache_ok = True


def blob_key(holds: str) -> MappedColumn[Any]:
    """`holds` names the blob for a user, with the row's other columns in braces."""
    return mapped_column(BlobKey, info={"holds": holds})


class Base(DeclarativeBase):
    # Alembic can alter only those constraints that have names.
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map: ClassVar = {
        datetime: UtcTime,
        float: Double,
        dict[str, Any]: JSON,
        list[int]: JSON,
        list[dict[str, int]]: JSON,
    }


class Asked:
    """A question of any kind of session."""

    session_id: Mapped[str] = mapped_column(
        ForeignKey("sessions.id", ondelete="CASCADE"), primary_key=True, sort_order=-1
    )
    id: Mapped[int] = mapped_column(primary_key=True, sort_order=-1)
    """Counts from 1 within the session."""
    answered_at: Mapped[datetime | None]


class Owned:
    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    owner: Mapped[str]
    group: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=now, index=True)

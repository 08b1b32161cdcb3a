"""The clean view of finished slices."""

from sqlalchemy.orm import Mapped, mapped_column

from models.base import Base, blob_key
from models.sessions import SessionId


class CleanSectorRow(Base):
    __tablename__ = "clean_sectors"

    session_id: Mapped[SessionId] = mapped_column(primary_key=True)
    slice: Mapped[int] = mapped_column(primary_key=True)
    sector: Mapped[int] = mapped_column(primary_key=True)
    mean_blob: Mapped[str] = blob_key("the clean view of slice {slice} of session {session_id}")
    sd_blob: Mapped[str] = blob_key(
        "the clean view's error on slice {slice} of session {session_id}"
    )

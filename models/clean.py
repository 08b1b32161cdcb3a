"""The clean view of finished slices."""

from sqlalchemy.orm import Mapped, mapped_column

from models.base import Base
from models.sessions import SessionId


class CleanTileRow(Base):
    __tablename__ = "clean_tiles"

    session_id: Mapped[SessionId] = mapped_column(primary_key=True)
    slice: Mapped[int] = mapped_column(primary_key=True)
    tile: Mapped[int] = mapped_column(primary_key=True)
    mean_blob: Mapped[str]
    sd_blob: Mapped[str]

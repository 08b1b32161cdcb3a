"""Uploaded image stacks."""

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from models.base import Base, Owned, blob_key


class SpecimenRow(Owned, Base):
    __tablename__ = "specimens"

    name: Mapped[str]
    slices: Mapped[int]
    height: Mapped[int]
    width: Mapped[int]
    pixel_size_nm: Mapped[float | None]


class PlaneRow(Base):
    """One slice's image or mask."""

    __tablename__ = "specimen_planes"

    specimen_id: Mapped[str] = mapped_column(
        ForeignKey("specimens.id", ondelete="CASCADE"), primary_key=True
    )
    layer: Mapped[str] = mapped_column(primary_key=True)
    slice: Mapped[int] = mapped_column(primary_key=True)
    blob: Mapped[str] = blob_key("the {layer} of slice {slice} of specimen {specimen_id}")
    labels: Mapped[list[int]]
    """The values that a mask holds."""
    source: Mapped[str | None]
    """A file's name, or a session's slice."""
    low: Mapped[float]
    high: Mapped[float]

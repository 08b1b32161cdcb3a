"""What ties a database to its blobs."""

from sqlalchemy.orm import Mapped, mapped_column

from models.base import Base, blob_key


class SealRow(Base):
    """There is one. Whoever can read its blob has the right blob store."""

    __tablename__ = "seals"

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    blob: Mapped[str] = blob_key("the store's seal")


class TrashRow(Base):
    """Blobs that must go, even if the server is killed before it has deleted them."""

    __tablename__ = "trash"

    path: Mapped[str] = mapped_column(primary_key=True)
    """A blob's key, or a folder."""
    replica_id: Mapped[str | None]
    """Of a server that is still filling the folder. While it lives, the folder stays."""

"""What ties a database to its blobs."""

from sqlalchemy.orm import Mapped, mapped_column

from models.base import Base, Blob


class SealRow(Base):
    """There is one. Whoever can read its blob has the right blob store."""

    __tablename__ = "seals"

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    blob: Mapped[Blob]

"""Watch the block face"""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.add_column(
        "questions", sa.Column("sweep", sa.Boolean(), server_default=sa.false(), nullable=False)
    )
    op.add_column(
        "sectors", sa.Column("restarts", sa.Integer(), server_default="0", nullable=False)
    )
    op.add_column("sectors", sa.Column("is_new_face", sa.Boolean(), nullable=True))
    op.add_column(
        "sessions", sa.Column("flawed_slices", sa.JSON(), server_default="{}", nullable=False)
    )

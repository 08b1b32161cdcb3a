"""Add the trash and suspended keys"""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.create_table(
        "trash",
        sa.Column("path", sa.String(), nullable=False),
        sa.Column("replica_id", sa.String(), nullable=True),
        sa.PrimaryKeyConstraint("path", name=op.f("pk_trash")),
    )
    op.add_column(
        "keys", sa.Column("is_suspended", sa.Boolean(), server_default=sa.false(), nullable=False)
    )

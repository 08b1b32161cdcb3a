"""Count the lines of each question"""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.add_column("questions", sa.Column("lines", sa.Integer(), server_default="0", nullable=False))

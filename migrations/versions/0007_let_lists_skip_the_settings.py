"""Let lists skip the settings"""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column(
        "sessions",
        sa.Column("is_simulated", sa.Boolean(), server_default=sa.false(), nullable=False),
    )
    op.add_column("sessions", sa.Column("searched", sa.String(), server_default="", nullable=False))

    db = op.get_bind()
    sessions = sa.Table("sessions", sa.MetaData(), autoload_with=db)
    for row in db.execute(sa.select(sessions)).all():
        words = row.name, row.instrument, row.settings.get("policy"), row.settings.get("scorer")
        filled = {
            "searched": " ".join(filter(None, words)).casefold()[:300],
            "is_simulated": row.settings.get("instrument", {}).get("driver") == "simulated",
        }
        db.execute(sa.update(sessions).filter_by(id=row.id).values(filled))

    listed = ["created_at", "id", "group", "kind", "state", "name"]
    listed += ["searched", "is_simulated", "slices_done", "saved_s"]
    op.create_index("ix_sessions_listed", "sessions", listed)

"""Let an instrument own its state"""

from datetime import UTC, datetime

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

QUEUED = (
    "it was queued for {}; once the sessions before it have ended, load its specimen and resume it"
)


def upgrade() -> None:
    op.add_column("instruments", sa.Column("claimant", sa.String(), nullable=True))
    for table, flag, count in (
        ("instruments", "cut_in_doubt", "face"),
        ("sessions", "is_face_lost", "drift_px"),
    ):
        op.add_column(
            table, sa.Column(flag, sa.Boolean(), server_default=sa.false(), nullable=False)
        )
        op.add_column(table, sa.Column(count, sa.Integer(), server_default="0", nullable=False))

    db, metadata = op.get_bind(), sa.MetaData()
    instruments, sessions, events = (
        sa.Table(name, metadata, autoload_with=db) for name in ("instruments", "sessions", "events")
    )
    for name in db.scalars(sa.select(instruments.c.name)).all():
        its = sa.select(sessions).filter_by(instrument=name).order_by(sessions.c.created_at, "id")
        rows = db.execute(its).all()
        queue = [row for row in rows if row.state in ("running", "paused")]
        driven = [row for row in rows if row.claimant or row.cut or row.surface]
        state = {
            "claimant": queue[0].claimant if queue else None,
            "cut_in_doubt": bool(driven and driven[-1].cut),
        }
        db.execute(sa.update(instruments).filter_by(name=name).values(state))
        for row in queue[1:]:  # they would have started by themselves
            if row.state == "running":
                why, now = QUEUED.format(name), datetime.now(UTC).replace(tzinfo=None)
                paused = sa.update(sessions).filter_by(id=row.id)
                db.execute(paused.values(state="paused", reason=why))
                event = {"session_id": row.id, "at": now, "kind": "paused", "notify": True}
                db.execute(sa.insert(events).values(**event, message=why))

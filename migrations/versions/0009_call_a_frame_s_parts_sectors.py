"""Call a frame's parts sectors"""

from alembic import op

revision = "0009"
down_revision = "0008"

INDEXES = (
    ("posteriors", ["session_id", "slice", "sector"]),
    ("questions", ["session_id", "slice", "sector", "round"]),
    ("sectors", ["session_id", "turn"]),
)


def upgrade() -> None:
    for table in ("sectors", "clean_sectors"):
        op.rename_table(_earlier(table), table)
        if op.get_bind().dialect.name == "postgresql":  # SQLite cannot rename constraints
            for name in (f"pk_{table}", f"fk_{table}_session_id"):
                op.execute(f"ALTER TABLE {table} RENAME CONSTRAINT {_earlier(name)} TO {name}")
    for table in ("clean_sectors", "policy_states", "posteriors", "questions"):
        op.alter_column(table, "tile", new_column_name="sector")
    for table, columns in INDEXES:
        name = "_".join(["ix", table, *columns])
        op.drop_index(_earlier(name), table)
        op.create_index(name, table, columns)


def _earlier(name: str) -> str:
    return name.replace("sector", "tile")

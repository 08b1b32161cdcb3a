"""Alembic's entry point. The caller hands it an open connection."""

from alembic import context

from models import Base

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=Base.metadata,
    render_as_batch=True,  # SQLite alters a table by copying it
    render_item=lambda kind, item, _: "sa.DateTime()" if repr(item) == "UtcTime()" else False,
)
with context.begin_transaction():
    context.run_migrations()

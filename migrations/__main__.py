"""Writes the migration that the models call for: `python -m migrations REVISION MESSAGE`."""

import sys

from alembic import command
from sqlalchemy import create_engine

from migrations import config

with create_engine("sqlite://").begin() as connection:
    command.upgrade(config(connection), "head")
    command.revision(config(connection), sys.argv[2], autogenerate=True, rev_id=sys.argv[1])

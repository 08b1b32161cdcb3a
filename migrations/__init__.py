"""The database's migrations, which the server runs at start-up."""

from pathlib import Path

from alembic.config import Config
from sqlalchemy import Connection


def config(connection: Connection) -> Config:
    result = Config(attributes={"connection": connection})
    result.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    return result

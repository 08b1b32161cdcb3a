"""The server's settings, from `DWELLWISE_*` environment variables and the command line."""

from pathlib import Path

from pydantic import Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from dwellwise import local


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="DWELLWISE_", env_ignore_empty=True)

    data_dir: Path = Field(default_factory=lambda: local.home() / "data")
    database_url: SecretStr | None = None
    api_key: SecretStr | None = None
    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)

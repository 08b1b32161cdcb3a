"""The server's settings, from `DWELLWISE_*` environment variables and the command line."""

from pathlib import Path
from typing import Self

from pydantic import Field, FilePath, HttpUrl, Secret, SecretStr, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from dwellwise import local


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="DWELLWISE_", env_ignore_empty=True)

    data_dir: Path = Field(default_factory=lambda: local.home() / "data")
    database_url: SecretStr | None = None
    api_key: SecretStr | None = None
    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    tls_cert: FilePath | None = None
    """A PEM certificate chain. It may hold the private key too."""
    tls_key: FilePath | None = None
    webhook_url: Secret[HttpUrl] | None = None
    heartbeat_s: float | None = Field(None, ge=1)
    min_free_mb: float = Field(200, ge=0, le=1e12)
    """Sessions pause before the disk has less room than this."""

    @model_validator(mode="after")
    def _nothing_is_ignored(self) -> Self:
        if self.tls_key and not self.tls_cert:
            raise ValueError("tls_key needs tls_cert")
        if self.heartbeat_s and not self.webhook_url:
            raise ValueError("heartbeat_s needs webhook_url")
        return self

    def url(self, port: int) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'https' if self.tls_cert else 'http'}://{host}:{port}"

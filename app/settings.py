"""The server's settings, from `DWELLWISE_*` environment variables and the command line."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, FilePath, HttpUrl, Secret, SecretStr, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from dwellwise import local
from services.platform.jobs.capacity import SLOTS, Capacity, Cluster
from services.platform.storage.s3 import Bucket
from services.platform.storage.store import Location


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="DWELLWISE_", env_ignore_empty=True)

    data_dir: Path = Field(default_factory=lambda: local.home() / "data")
    database_url: SecretStr | None = None
    s3_endpoint: HttpUrl | None = None
    s3_bucket: str | None = Field(None, pattern=r"^[\w.-]+(/[\w-][\w.-]*)*$")
    """May go on with a folder: `bucket/folder`."""
    s3_region: str = "us-east-1"
    s3_access_key: SecretStr | None = None
    s3_secret_key: SecretStr | None = None
    scheduler: str | None = Field(None, pattern=r"^([\w.-]+|\[[0-9a-fA-F:]+\]):[0-9]{1,5}$")
    """`host:port` of the Dask scheduler. Left out, the server runs its jobs itself."""
    cluster_secret: SecretStr | None = Field(None, min_length=32)
    long_jobs: int = Field(SLOTS["long"], ge=0, le=64)
    short_jobs: int = Field(SLOTS["short"], ge=0, le=64)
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
    log_level: Literal["debug", "info", "warning", "error"] | None = None
    """Left out: `warning` at a terminal, and otherwise `info`."""
    drain_s: int = Field(0, ge=0, le=300)
    """How long a stopping server goes on serving while /readyz refuses, for a proxy to notice."""

    @model_validator(mode="after")
    def _nothing_is_ignored(self) -> Self:
        if self.tls_key and not self.tls_cert:
            raise ValueError("tls_key needs tls_cert")
        if self.heartbeat_s and not self.webhook_url:
            raise ValueError("heartbeat_s needs webhook_url")
        if bool(self.scheduler) != bool(self.cluster_secret):
            raise ValueError("scheduler and cluster_secret need each other")
        self._bucket()
        return self

    def location(self) -> Location:
        database_url = self.database_url.get_secret_value() if self.database_url else None
        return Location(self.data_dir.resolve(), database_url, self._bucket())

    def capacity(self) -> Capacity:
        cluster = None
        if self.scheduler and self.cluster_secret:
            cluster = Cluster(self.scheduler, self.cluster_secret.get_secret_value())
        return Capacity({"long": self.long_jobs, "short": self.short_jobs}, cluster)

    def _bucket(self) -> Bucket | None:
        if self.s3_endpoint and self.s3_bucket and self.s3_access_key and self.s3_secret_key:
            keys = self.s3_access_key.get_secret_value(), self.s3_secret_key.get_secret_value()
            return Bucket(str(self.s3_endpoint).rstrip("/"), self.s3_bucket, self.s3_region, *keys)
        names = ("s3_endpoint", "s3_bucket", "s3_access_key", "s3_secret_key")
        if len(missing := [name for name in names if not getattr(self, name)]) < len(names):
            raise ValueError(f"S3 also needs {', '.join(missing)}")
        return None

    def url(self, port: int) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'https' if self.tls_cert else 'http'}://{host}:{port}"

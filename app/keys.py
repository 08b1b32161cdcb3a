"""The admin key, and the files that hold it."""

import secrets
import tempfile
from pathlib import Path

from app.settings import Settings


def admin_key(settings: Settings) -> str:
    """The configured key, or the one made at this data folder's first start."""
    if settings.api_key:
        return settings.api_key.get_secret_value()
    path = settings.data_dir / "api-key"
    if not path.exists() or not path.read_text().strip():
        write_private(path, secrets.token_urlsafe(32))
    return path.read_text().strip()


def write_private(path: Path, text: str) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # A temporary file is readable by its owner alone from the moment that it exists.
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
        file.write(text)
    Path(file.name).replace(path)

"""How a server leaves its key for its owner's clients on the same machine."""

from pathlib import Path


def home() -> Path:
    return Path.home() / ".dwellwise"


def key_file(port: int) -> Path:
    return home() / "servers" / f"{port}.key"

"""The database's tables."""

from models import acquisition, jobs, labels, localisations, scorers, sessions, specimens
from models.base import Base

__all__ = [
    "Base",
    "acquisition",
    "jobs",
    "labels",
    "localisations",
    "scorers",
    "sessions",
    "specimens",
]

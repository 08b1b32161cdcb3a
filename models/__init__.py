"""The database's tables."""

from models import acquisition, jobs, localisations, scorers, sessions, specimens
from models.base import Base

__all__ = ["Base", "acquisition", "jobs", "localisations", "scorers", "sessions", "specimens"]

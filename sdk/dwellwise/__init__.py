"""The dwellwise SDK: the client, the wire types, and what an instrument vendor needs."""

from dwellwise.client import Client
from dwellwise.connection import DwellwiseError
from dwellwise.session import Session

__all__ = ["Client", "DwellwiseError", "Session"]

"""The dwellwise SDK: the client, the wire types, and what an instrument vendor needs."""

from dwellwise.client import Client
from dwellwise.connection import DwellwiseError
from dwellwise.instrument import Focusing, Instrument, InstrumentError, Scan, Sweeping
from dwellwise.session import Session
from dwellwise.wire.instruments import Capabilities

__all__ = [
    "Capabilities",
    "Client",
    "DwellwiseError",
    "Focusing",
    "Instrument",
    "InstrumentError",
    "Scan",
    "Session",
    "Sweeping",
]

"""Keys, and the record of who did what."""

import re
from datetime import datetime
from typing import Literal, Self

from pydantic import Field, model_validator

from dwellwise.wire.base import Name, Reply, Request
from dwellwise.wire.instruments import INSTRUMENT_NAME

Role = Literal["viewer", "operator", "instrument", "admin"]

ADMIN_NAME = "admin"
DEFAULT_GROUP = "default"


class KeyRequest(Request):
    name: Name
    """A person's, or the name under which an instrument's bridge announces it."""
    role: Role
    group: Name | None = Field(None, max_length=64)
    """Left out: a person is in `default`, and an instrument serves every group."""

    @model_validator(mode="after")
    def _name_suits(self) -> Self:
        if self.name == ADMIN_NAME:
            raise ValueError(f"the name {ADMIN_NAME!r} stands for the server's own key")
        if self.role == "instrument" and not re.fullmatch(INSTRUMENT_NAME, self.name):
            raise ValueError("an instrument's name is up to 64 letters, digits and any of _.-")
        return self


class Holder(Reply):
    """Whom a key stands for."""

    id: str | None
    """The key's. Null for the server's own."""
    name: str
    role: Role
    group: str | None
    """Null for an instrument that serves every group."""


class KeyInfo(Holder):
    id: str
    created_at: datetime
    revoked_at: datetime | None
    is_suspended: bool = False
    """It came back from a backup, and works again once an admin reinstates it."""


class NewKey(KeyInfo):
    key: str
    """Shown this once: the server keeps only its hash."""


class Action(Reply):
    """A request that started, changed or deleted something."""

    id: int
    at: datetime
    who: str
    key_id: str | None
    group: str | None
    """Whose things it concerned. Null for the whole server's, which only admins read."""
    action: str
    """Such as `pause_session`."""
    path: str
    subject: str | None
    """The id of what it made, or else of what its path names."""
    request: str | None
    """The start of its JSON body."""

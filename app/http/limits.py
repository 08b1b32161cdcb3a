"""The limits that a facility can set, and those on a request's rate and size."""

import math
import time

import numpy as np
from pydantic import Field, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from services.core.errors import InvalidError, TooOftenError
from services.sessions.lifecycle import MOST_OPEN

LARGEST_JSON = 2**24  # bytes
DECODED_AT_ONCE = 2  # uploaded files; a small one may hold a slice of a gigabyte
DEEPEST_JSON = 32  # no request needs more than 5
MOST_JSON_PARTS = 50_000  # lists and fields; each takes far more memory and time than its bytes

_ROUND = bytes.maketrans(b"[{]}", b"(())")
_UNMARKED = bytes(set(range(256)) - set(b'[{]}"'))


class Limits(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="DWELLWISE_MAX_", env_ignore_empty=True)

    requests_per_minute: int = Field(12_000, ge=1)
    """For each key, on each replica."""
    open_sessions: int = Field(MOST_OPEN, ge=1)
    """For each group."""


def read_limits() -> Limits:
    try:
        return Limits()
    except ValidationError as error:
        (name,), message = error.errors()[0]["loc"], error.errors()[0]["msg"]
        raise InvalidError(f"DWELLWISE_MAX_{str(name).upper()}: {message}") from None


class RateLimit:
    """A token bucket for each key, which holds a minute's requests."""

    def __init__(self, per_minute: int) -> None:
        self._per_minute = per_minute
        self._full_at: dict[str | None, float] = {}

    def charge(self, key_id: str | None) -> None:
        now = time.monotonic()
        owed_s = max(self._full_at.get(key_id, now) - now, 0) + 60 / self._per_minute
        if owed_s > 60:
            wait_s = math.ceil(owed_s - 60)
            raise TooOftenError(
                f"a key may send {self._per_minute} requests a minute; try again in {wait_s} s",
                wait_s,
            )
        self._full_at[key_id] = now + owed_s


class BodyLimit:
    """Refuses a body by its declared length, unread, or else as soon as it runs over.

    A route that takes an array or a file sets `request.state.limit` before it reads.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        state, headers = scope.setdefault("state", {}), Headers(scope=scope)
        is_json, received, parts = "json" in headers.get("content-type", "").lower(), 0, 0
        state["limit"], chunks = LARGEST_JSON, []

        def check(size: int) -> None:
            if size > state["limit"]:
                raise HTTPException(413, f"the body is over this request's {state['limit']} bytes")

        async def receive_within_limit() -> Message:
            nonlocal received, parts
            check(int(headers.get("content-length", 0)))
            message = await receive()
            received += len(chunk := message.get("body", b""))
            check(received)
            if is_json and state["limit"] == LARGEST_JSON:
                parts += sum(map(chunk.count, b"[{:"))
                chunks.append(chunk)
            if parts > MOST_JSON_PARTS:
                raise HTTPException(413, f"JSON may hold {MOST_JSON_PARTS} lists and fields")
            is_whole = parts > DEEPEST_JSON and not message.get("more_body")
            if is_whole and _depth(b"".join(chunks)) > DEEPEST_JSON:
                raise HTTPException(
                    400, f"parsing stopped, because JSON may be nested at most {DEEPEST_JSON} deep"
                )
            return message

        await self._app(scope, receive_within_limit, send)


def _depth(text: bytes) -> int:
    """Of JSON, without parsing it. Brackets within strings do not count."""
    unescaped = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(unescaped.translate(_ROUND, _UNMARKED), "S1")
    brackets = marks[~np.logical_xor.accumulate(marks == b'"')]
    steps = (brackets == b"(").astype(np.int8) - (brackets == b")")
    return int(steps.cumsum(dtype=np.int32).max(initial=0))

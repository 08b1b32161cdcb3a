"""Checks the key of each request under /v1. What it may then do is up to `access.py`."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from cachetools import LRUCache
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.http.problems import refusal
from dwellwise.wire.access import Holder
from services.core.errors import (
    InvalidError,
    RefusalError,
    UnavailableError,
    UnknownKeyError,
)
from services.platform.access.keyring import ADMIN, TRUSTED_S, Keyring

SIGN_IN = ("POST", "/v1/sign-in")
KEPT = 4096  # keys


class _Reading(NamedTuple):
    holder: Holder
    trusted_until: float


class Gate:
    def __init__(self, app: ASGIApp, keyring: Keyring) -> None:
        self._app, self._keyring = app, keyring
        self._readings: LRUCache[str, _Reading] = LRUCache(KEPT)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or not (path := scope["path"]).startswith("/v1"):
            return await self._app(scope, receive, send)
        method = "GET" if scope["method"] == "HEAD" else scope["method"]
        # No cookie counts, so a browser sends nothing that another site's page could ride on.
        scheme, _, secret = Headers(scope=scope).get("authorization", "").partition(" ")
        secret = secret if scheme.lower() == "bearer" else ""
        state = scope["state"] = dict(scope.get("state", {}))
        try:
            state["holder"] = await self._identify(secret, (method, path) == SIGN_IN)
            # PostgreSQL takes no NUL, and a route's pattern would pass over a last line feed.
            if "\0" in path or "\n" in path or b"%00" in scope["query_string"]:
                raise InvalidError("the address holds a control character")
        except (RefusalError, UnavailableError) as error:
            return await refusal(error)(scope, receive, send)
        state["secret"] = secret
        if method == "GET":
            return await self._read(secret, scope, receive, send)
        return await self._app(scope, receive, send)

    async def _identify(self, secret: str, may_be_link: bool = False) -> Holder:
        if self._keyring.is_admin_key(secret):
            return ADMIN
        asked_at = time.monotonic()
        if (reading := self._readings.get(secret)) and asked_at < reading.trusted_until:
            return reading.holder
        if holder := await _ask(self._keyring.holder, secret):
            self._readings[secret] = _Reading(holder, asked_at + TRUSTED_S)
        elif not may_be_link or not (holder := await _ask(self._keyring.redeem, secret)):
            raise UnknownKeyError("send a valid key as `Authorization: Bearer KEY`")
        return holder

    async def _read(self, secret: str, scope: Scope, receive: Receive, send: Send) -> None:
        """A long poll or a stream sends nothing more once its key is revoked."""
        has_begun = False

        async def send_while_valid(message: Message) -> None:
            nonlocal has_begun
            if not has_begun or message.get("more_body"):
                try:
                    await self._identify(secret)
                except (UnknownKeyError, UnavailableError) as error:
                    if has_begun:
                        await send({"type": "http.response.body"})
                    else:
                        await refusal(error)(scope, receive, send)
                    raise _EndedError from error
            has_begun = True
            await send(message)

        with suppress(_EndedError):
            await self._app(scope, receive, send_while_valid)


class _EndedError(Exception):
    """Unwinds a route whose reply the gate has ended."""


async def _ask(look_up: Callable[[str], Holder | None], secret: str) -> Holder | None:
    return await run_in_threadpool(look_up, secret) if secret else None

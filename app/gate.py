"""Checks a request's key, role, rate and group before anything reads its body."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from cachetools import LRUCache
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.limits import Limits, RateLimit
from app.problems import refusal
from app.rules import ADMINS, KEYLESS, Rule, rule_for
from dwellwise.wire.access import DEFAULT_GROUP, Holder
from services.access.groups import Belonging, Noun, belonging, confined_to
from services.access.keyring import ADMIN, TRUSTED_S, Keyring
from services.errors import (
    ForbiddenError,
    InvalidError,
    NotFoundError,
    RefusalError,
    UnavailableError,
    UnknownKeyError,
)
from services.storage.store import Caller, Store

SIGN_IN = ("POST", "/v1/sign-in")
KEPT = 4096  # keys, and subjects


class _Reading(NamedTuple):
    holder: Holder
    trusted_until: float


class Gate:
    def __init__(self, app: ASGIApp, store: Store, keyring: Keyring, limits: Limits) -> None:
        self._app, self._store, self._keyring = app, store, keyring
        self._rate = RateLimit(limits.requests_per_minute)
        self._readings: LRUCache[str, _Reading] = LRUCache(KEPT)
        self._belongings: LRUCache[tuple[Noun, str], Belonging] = LRUCache(KEPT)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or KEYLESS.fullmatch(path := scope["path"]):
            return await self._app(scope, receive, send)
        method = "GET" if scope["method"] == "HEAD" else scope["method"]
        # No cookie counts, so a browser sends nothing that another site's page could ride on.
        scheme, _, secret = Headers(scope=scope).get("authorization", "").partition(" ")
        secret = secret if scheme.lower() == "bearer" else ""
        state = scope["state"] = dict(scope.get("state", {}))
        try:
            holder = state["holder"] = await self._identify(secret, (method, path) == SIGN_IN)
            # PostgreSQL takes no NUL, and a route's pattern would pass over a last line feed.
            if "\0" in path or "\n" in path or b"%00" in scope["query_string"]:
                raise InvalidError("the address holds a control character")
            rule, id = rule_for(method, path)
            if not rule.is_exchange:
                self._rate.charge(holder.id)
            if holder.role not in rule.roles:
                raise ForbiddenError(
                    f"this needs the role {' or '.join(sorted(rule.roles))}, "
                    f"and the key's is {holder.role}"
                )
            group, is_confined = await self._group(holder, method, rule, id)
        except (RefusalError, UnavailableError) as error:
            return await refusal(error)(scope, receive, send)
        state |= {"rule": rule, "subject": id, "group": group, "secret": secret}
        state["caller"] = Caller(holder.name, group or holder.group or DEFAULT_GROUP)
        with confined_to(group if is_confined else None):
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

    async def _group(
        self, holder: Holder, method: str, rule: Rule, id: str | None
    ) -> tuple[str | None, bool]:
        """The group for which the request acts, and whether its queries need confining to it."""
        is_instrument = holder.role == "instrument"
        if rule.noun == "instrument" and is_instrument and id != holder.name:
            raise ForbiddenError(f"this key is for the instrument {holder.name!r}")
        if id is None or rule.noun is None or rule.noun == "instrument":
            # What an admin makes is their own group's, and so is all that goes into it.
            if holder.role == "admin" and (method == "GET" or id or rule.roles == ADMINS):
                return None, False
            return holder.group, not (is_instrument or rule.spans_groups)
        subject = await self._belonging(rule.noun, id)
        if is_instrument:
            is_reached = subject is not None and subject.instrument == holder.name
        else:
            is_reached = subject is None or subject.group == holder.group or holder.role == "admin"
        if not is_reached:
            raise NotFoundError(f"there is no {rule.noun} {id!r}")
        # With no subject, the route finds a scorer by its name, or words the refusal.
        return (subject.group, not rule.is_exchange) if subject else (holder.group, True)

    async def _belonging(self, noun: Noun, id: str) -> Belonging | None:
        found = self._belongings.get((noun, id))
        if not found and (found := await run_in_threadpool(belonging, self._store, noun, id)):
            self._belongings[noun, id] = found
        return found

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

"""Enters each request that changed something in the record, before its reply leaves."""

import json
import logging
from typing import Any

from cachetools import TTLCache
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from services.platform.access.actions import add_action
from services.platform.storage.store import Store

KEPT_BYTES = 1000  # of a request's body
RUN_S = 600  # how long like requests share an entry, where their route says `once`
MADE = (201, 202)

log = logging.getLogger(__name__)


class Recorder:
    def __init__(self, app: ASGIApp, store: Store) -> None:
        self._app, self._store = app, store
        self._runs: TTLCache[tuple[object, ...], bool] = TTLCache(1024, RUN_S)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] in ("GET", "HEAD"):
            return await self._app(scope, receive, send)
        request = b""

        async def keep_request() -> Message:
            nonlocal request
            message = await receive()
            request += message.get("body", b"")[: KEPT_BYTES - len(request)]
            return message

        held: list[Message] = []

        async def record_then_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                return held.append(message)  # the id of what was made is in the body
            if held:
                if (start := held.pop())["status"] < 300 and _is_recorded(scope):
                    await self._record(scope, request, _id_made(start, message))
                await send(start)
            return await send(message)

        return await self._app(scope, keep_request, record_then_send)

    async def _record(self, scope: Scope, request: bytes, made: str | None) -> None:
        state, action = scope["state"], scope["route"].name
        subject = made or state["subject"] or scope["path_params"].get("id")
        run = state["holder"].id, action, subject
        if run in self._runs:
            return
        text = request.decode(errors="replace").replace("\0", "")
        try:
            await run_in_threadpool(
                add_action,
                self._store,
                state["holder"],
                group=state["group"],
                action=action,
                path=scope["path"],
                subject=subject,
                request=text if text and _is_json(Headers(scope=scope)) else None,
            )
        except Exception:  # the change is made, and the caller must hear so
            log.exception("cannot record %s of %s by %s", action, subject, state["holder"].name)
        else:
            if state["access"].recorded == "once":
                self._runs[run] = True


def _is_recorded(scope: Scope) -> bool:
    access = scope["state"]["access"]
    return access.recorded != "never" and not access.is_exchange


def _is_json(headers: Headers) -> bool:
    return headers.get("content-type", "").startswith("application/json")


def _id_made(start: Message, body: Message) -> str | None:
    if start["status"] not in MADE or not _is_json(Headers(raw=start["headers"])):
        return None
    reply: dict[str, Any] = json.loads(body["body"])
    return reply.get("specimen", reply).get("id")  # an upload's reply wraps its specimen

"""Checks a request's key and size before anything reads its body."""

import secrets

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.problems import problem
from services.storage.store import Caller

ADMIN = Caller(owner="admin", group="default")
LARGEST_JSON = 2**24  # bytes


class Gate:
    def __init__(self, app: ASGIApp, key: str) -> None:
        self._app, self._key = app, key.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not scope["path"].startswith("/v1"):
            return await self._app(scope, receive, send)
        headers = Headers(scope=scope)
        scheme, _, key = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not secrets.compare_digest(
            key.encode("latin-1"), self._key
        ):
            detail = "send a valid key as `Authorization: Bearer KEY`"
            return await problem(401, detail, {"WWW-Authenticate": "Bearer"})(scope, receive, send)
        # A route that takes an array sets its own limit before it reads.
        state = scope["state"] = scope.get("state", {}) | {"caller": ADMIN, "limit": LARGEST_JSON}
        received = 0

        def check(size: int) -> None:
            if size > state["limit"]:
                raise HTTPException(413, f"the body is over this request's {state['limit']} bytes")

        async def receive_within_limit() -> Message:
            nonlocal received
            check(int(headers.get("content-length", 0)))
            message = await receive()
            received += len(message.get("body", b""))
            check(received)
            return message

        return await self._app(scope, receive_within_limit, send)

"""Checks a request's key and size before anything reads its body."""

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.keys import Keyring
from app.problems import problem
from services.storage.store import Caller

ADMIN = Caller(owner="admin", group="default")
LARGEST_JSON = 2**24  # bytes
SIGN_IN = "/v1/sign-in"


class Gate:
    def __init__(self, app: ASGIApp, keyring: Keyring) -> None:
        self._app, self._keyring = app, keyring

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not scope["path"].startswith("/v1"):
            return await self._app(scope, receive, send)
        headers = Headers(scope=scope)
        scheme, _, key = headers.get("authorization", "").partition(" ")
        # No cookie counts, so a browser sends nothing that another site's page could ride on.
        is_link = scope["path"] == SIGN_IN and self._keyring.redeem(key)
        if scheme.lower() != "bearer" or not (is_link or self._keyring.admits(key)):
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

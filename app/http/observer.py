"""Gives each request an id, and counts and logs it once its reply has gone."""

import logging
import re
import secrets
import time
from http import HTTPMethod

from starlette.types import ASGIApp, Message, Receive, Scope, Send
from structlog.contextvars import bind_contextvars, reset_contextvars

from services.platform.meters import REQUEST_TIME, REQUESTS

HEADER = b"x-request-id"
SANE_ID = re.compile(rb"[\w.:=-]{1,128}")
ROUTINE = ("/questions", "/answer", "/claim", "/healthz", "/readyz", "/metrics")
SESSION_ROUTES = ("/v1/sessions/", "/v1/localisations/", "/v1/kspace/")

log = logging.getLogger(__name__)


class Observer:
    """Wraps the whole application, so that it sees refusals and crashes too."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        given = next((value for name, value in scope["headers"] if name == HEADER), b"")
        id = given.decode() if SANE_ID.fullmatch(given) else secrets.token_hex(8)
        began, status, seconds, crash = time.perf_counter(), 500, 0.0, None

        async def send_with_id(message: Message) -> None:
            nonlocal status, seconds
            if message["type"] == "http.response.start":
                status, seconds = message["status"], time.perf_counter() - began
                message["headers"] = [*message.get("headers", ()), (HEADER, id.encode())]
            await send(message)

        bound = bind_contextvars(request_id=id)
        try:
            await self._app(scope, receive, send_with_id)
        except Exception as error:  # Starlette has replied, and raises it again for the log
            crash = error
        finally:
            _record(scope, status, seconds, crash)
            reset_contextvars(**bound)


def _record(scope: Scope, status: int, seconds: float, crash: Exception | None) -> None:
    """A path, a query or a header may hold a secret, so only the route's template is kept."""
    method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
    route = _template(scope)
    REQUESTS.labels(method, route, status).inc()
    REQUEST_TIME.labels(method, route).observe(seconds)
    is_routine = status < 400 and route.endswith(ROUTINE)
    level = logging.ERROR if crash else logging.DEBUG if is_routine else logging.INFO
    if log.isEnabledFor(level):
        fields = {"method": method, "route": route, "status": status, "ms": round(1e3 * seconds, 1)}
        if client := scope.get("client"):
            fields["client"] = client[0]
        if holder := scope.get("state", {}).get("holder"):
            fields["who"] = holder.name
        if route.startswith(SESSION_ROUTES) and (id := scope["path_params"].get("id")):
            fields["session"] = id[:64]
        log.log(level, "request", extra=fields, exc_info=crash)


def _template(scope: Scope) -> str:
    if (route := scope.get("route")) is None:
        return "unrouted"
    # FastAPI gives an included route as it was declared, without the prefix.
    return "/v1" * scope["path"].startswith("/v1/") + route.path_format

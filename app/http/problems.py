"""Every error becomes an RFC 9457 problem document here."""

from collections.abc import Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from dwellwise.wire.base import Problem
from services.core import errors

MEDIA_TYPE = "application/problem+json"

STATUSES = {
    errors.InvalidError: 422,
    errors.UnknownKeyError: 401,
    errors.ForbiddenError: 403,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    errors.DamagedError: 409,
    errors.TooLargeError: 413,
    errors.TooOftenError: 429,
}


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    readable = detail.encode(errors="replace").decode()  # JSON may carry in a lone surrogate
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=readable)
    return JSONResponse(body.model_dump(), status, headers, MEDIA_TYPE)


def refusal(error: errors.RefusalError | errors.UnavailableError) -> JSONResponse:
    if isinstance(error, errors.UnavailableError):
        return problem(503, "the server cannot reach its storage; try again", {"Retry-After": "1"})
    headers = {}
    if isinstance(error, errors.UnknownKeyError):
        headers["WWW-Authenticate"] = "Bearer"
    if isinstance(error, errors.TooOftenError):
        headers["Retry-After"] = str(error.wait_s)
    return problem(STATUSES[type(error)], str(error), headers)


def add_handlers(app: FastAPI) -> None:
    @app.exception_handler(errors.RefusalError)
    @app.exception_handler(errors.UnavailableError)
    async def refused(
        _: Request, error: errors.RefusalError | errors.UnavailableError
    ) -> JSONResponse:
        return refusal(error)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        faults = [
            f"{'.'.join(map(str, fault['loc'][1:] or fault['loc']))}: "
            + ("unknown field" if fault["type"] == "extra_forbidden" else fault["msg"])
            for fault in error.errors()[:10]
        ]
        return problem(422, "; ".join(faults))

    @app.exception_handler(HTTPException)
    async def unroutable(_: Request, error: HTTPException) -> JSONResponse:
        return problem(error.status_code, error.detail, error.headers)

    @app.exception_handler(ClientDisconnect)
    async def cut_short(*_: object) -> JSONResponse:
        return problem(400, "the connection closed before the body's end")

    @app.exception_handler(Exception)
    async def broken(_: Request, error: Exception) -> JSONResponse:
        if errors.is_full(error):
            return problem(507, "the server's storage is full; nothing of this request was kept")
        return problem(500, "the server met an error; its log has the details")

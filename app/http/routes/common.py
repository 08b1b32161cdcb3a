"""What the routes share: their dependencies, and arrays as bodies."""

import math
from typing import Annotated, Any

from fastapi import Depends, Header, Path, Query, Request, Response

from app.wiring import Services
from dwellwise import npy
from dwellwise.wire.access import Holder
from dwellwise.wire.specimens import MAX_SPECIMEN_SLICE_BYTES
from services.platform.access.keyring import Keyring
from services.platform.storage.store import Caller

LARGEST_INTEGER = 2**31 - 1  # of a database column
NPY_HEADER_BYTES = 2**16
WIDEST_NUMBER_BYTES = 16


async def _services(request: Request) -> Services:
    return request.app.state.services


async def _caller(request: Request) -> Caller:
    return request.state.caller


async def _holder(request: Request) -> Holder:
    return request.state.holder


async def _keyring(request: Request) -> Keyring:
    return request.app.state.keyring


TheHolder = Annotated[Holder, Depends(_holder)]
TheKeyring = Annotated[Keyring, Depends(_keyring)]
TheServices = Annotated[Services, Depends(_services)]
TheCaller = Annotated[Caller, Depends(_caller)]
IdempotencyKey = Annotated[str | None, Header(min_length=1, max_length=255)]
Number = Annotated[int, Path(ge=0, le=LARGEST_INTEGER)]
Limit = Annotated[int, Query(ge=1, le=1000)]
Offset = Annotated[int, Query(ge=0, le=LARGEST_INTEGER)]
After = Annotated[int, Query(ge=0, le=LARGEST_INTEGER, description="The last id of the last page")]
SliceFilter = Annotated[int | None, Query(ge=0, le=LARGEST_INTEGER)]

_NPY_CONTENT = {npy.MEDIA_TYPE: {"schema": {"type": "string", "format": "binary"}}}
TAKES_NPY: dict[str, Any] = {"requestBody": {"required": True, "content": _NPY_CONTENT}}


class NpyResponse(Response):
    media_type = npy.MEDIA_TYPE


async def read_array_body(request: Request, shape: tuple[int, int]) -> bytes:
    """Refuses, unread, a body that is longer than any array of this shape."""
    widest = min(math.prod(shape) * WIDEST_NUMBER_BYTES, MAX_SPECIMEN_SLICE_BYTES)
    request.state.limit = NPY_HEADER_BYTES + widest
    return await request.body()

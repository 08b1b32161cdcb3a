"""Files into a specimen, paint on its slices, and a scorer's prediction there."""

from collections.abc import AsyncIterator
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from fastapi import Depends, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from app.http.access import OPERATORS, VIEWERS, allow, guarded_router
from app.http.routes.common import LARGEST_INTEGER, Limit, Number, Offset, TheCaller, TheServices
from app.wiring import Services
from dwellwise import npy
from dwellwise.wire.base import MAX_FRAME_SIDE, Name, Nanometres
from dwellwise.wire.workflow import SpecimenSlice, Upload
from services.core.geometry import Rect
from services.imaging.slices.layers import window_in
from services.specimens.labels import parse_paint
from services.specimens.uploads import LARGEST_FILE_BYTES

router = guarded_router(prefix="/specimens", tags=["workflow"])

BYTES = "application/octet-stream"
TAKES_BYTES: dict[str, Any] = {
    "requestBody": {
        "required": True,
        "content": {BYTES: {"schema": {"type": "string", "format": "binary"}}},
    }
}


async def receive_into(file: Path, request: Request, services: Services) -> None:
    request.state.limit = min(LARGEST_FILE_BYTES, services.store.room())
    with file.open("wb") as stream:
        async for chunk in request.stream():
            await run_in_threadpool(stream.write, chunk)


async def _received(filename: Name, request: Request, services: TheServices) -> AsyncIterator[Path]:
    with services.uploads.receiving(filename) as file:
        await receive_into(file, request, services)
        async with request.app.state.decoding:
            yield file


def _window(
    id: str,
    n: Number,
    services: TheServices,
    top: int = 0,
    bottom: Annotated[int | None, Query(ge=1)] = None,
    a: int = 0,
    b: Annotated[int | None, Query(ge=1)] = None,
) -> Rect:
    return window_in(Rect.whole(services.specimens.shape(id, n)), top, bottom, a, b)


TheFile = Annotated[Path, Depends(_received)]
TheWindow = Annotated[Rect, Depends(_window)]
Count = Annotated[int | None, Query(ge=0, le=LARGEST_INTEGER)]
Labels = Annotated[list[int] | None, Query(max_length=1000)]
Step = Annotated[int, Query(ge=1, le=MAX_FRAME_SIDE, description="Every step-th row and column")]
Format = Literal["bytes", "npy"]


@router.post("/files", status_code=201, openapi_extra=TAKES_BYTES)
@allow(OPERATORS)
def create_from_file(
    file: TheFile,
    services: TheServices,
    caller: TheCaller,
    name: Name | None = None,
    pixel_size_nm: Nanometres | None = None,
    data_bar: Count = None,
) -> Upload:
    """Make a specimen of an image file's slices."""
    return services.uploads.create(caller, file, name, pixel_size_nm, data_bar)


@router.post("/{id}/files", openapi_extra=TAKES_BYTES)
@allow(OPERATORS, "specimen", recorded="once")
def append_file(id: str, file: TheFile, services: TheServices, data_bar: Count = None) -> Upload:
    """Add an image file's slices after the specimen's last."""
    return services.uploads.append(id, file, data_bar)


@router.post("/{id}/masks", openapi_extra=TAKES_BYTES)
@allow(OPERATORS, "specimen", recorded="once")
def upload_masks(
    id: str,
    file: TheFile,
    services: TheServices,
    slice: Count = None,
    target: Labels = None,
    background: Labels = None,
) -> Upload:
    """Replace the paint from `slice` on with a mask file's. Left out, the file's name decides."""
    return services.uploads.paint(id, file, slice, target, background)


@router.get("/{id}/slices")
@allow(VIEWERS, "specimen")
def list_slices(
    id: str, services: TheServices, limit: Limit = 1000, offset: Offset = 0
) -> list[SpecimenSlice]:
    return services.specimens.slices(id, limit, offset)


@router.put("/{id}/paint/{n}", status_code=204, openapi_extra=TAKES_BYTES)
@allow(OPERATORS, "specimen", recorded="once")
async def write_paint(
    id: str, n: Number, window: TheWindow, request: Request, services: TheServices
) -> None:
    """One byte a pixel of the window, row by row: 1 target, 2 background, 0 unknown."""
    request.state.limit = max(request.state.limit, window.pixels)
    part = await run_in_threadpool(parse_paint, await request.body(), window.shape)
    await run_in_threadpool(services.paintings.write, id, n, window, part)


@router.get("/{id}/paint/{n}", response_class=Response)
@allow(VIEWERS, "specimen")
def read_paint(
    id: str,
    n: Number,
    window: TheWindow,
    services: TheServices,
    step: Step = 1,
    format: Format = "bytes",
) -> Response:
    """All 0 on a slice that has no paint."""
    return _pixels(services.paintings.read(id, n, window, step), format)


@router.get("/{id}/prediction/{n}", response_class=Response)
@allow(VIEWERS, "specimen")
def read_prediction(
    id: str,
    n: Number,
    scorer: Name,
    window: TheWindow,
    services: TheServices,
    step: Step = 1,
    format: Format = "bytes",
) -> Response:
    """Each pixel's probability of being a target: as a byte from 0 to 255, or as float32."""
    p = services.predictions.probability(id, n, scorer, window, step)
    return _pixels(p if format == "npy" else np.rint(p * 255).astype(np.uint8), format)


def _pixels(values: np.ndarray, format: Format) -> Response:
    if format == "npy":
        return Response(npy.dumps(values), media_type=npy.MEDIA_TYPE)
    return Response(values.tobytes(), media_type=BYTES)

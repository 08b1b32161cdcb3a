"""K-space sessions. They are sessions too: `/sessions` pauses, cancels and deletes them."""

from typing import Annotated

from fastapi import APIRouter, Depends, Request
from starlette.concurrency import run_in_threadpool

from app.routes import designs
from app.routes.common import (
    TAKES_NPY,
    IdempotencyKey,
    Limit,
    NpyResponse,
    Number,
    Offset,
    TheCaller,
    TheService,
    read_array_body,
)
from app.routes.designs import MaskResponse
from app.routes.pictures import PngResponse, TheLive
from dwellwise import npy
from dwellwise.wire.kspace import KspaceInfo, KspaceRequest, Layer, LineQuestion, MaskFormat
from services.kspace.layers import gains_of, layer_of, picture_of
from services.kspace.ledger import Scans
from services.kspace.masks import mask_file

router = APIRouter(tags=["mri"])
router.include_router(designs.router)


async def _scans(service: TheService) -> Scans:
    return Scans(service.store)


TheScans = Annotated[Scans, Depends(_scans)]


@router.post("/kspace", status_code=201)
def create_scan(
    body: KspaceRequest,
    scans: TheScans,
    service: TheService,
    caller: TheCaller,
    idempotency_key: IdempotencyKey = None,
) -> KspaceInfo:
    """Start choosing phase-encode lines. The reply holds the first question."""
    info = scans.create(service.sessions, caller, body, idempotency_key)
    service.jobs.wake()
    return info


@router.get("/kspace")
def list_scans(scans: TheScans, limit: Limit = 100, offset: Offset = 0) -> list[KspaceInfo]:
    """Newest first."""
    return scans.page(limit, offset)


@router.get("/kspace/{id}")
def read_scan(id: str, scans: TheScans) -> KspaceInfo:
    return scans.info(id)


@router.put("/kspace/{id}/questions/{question}/answer", openapi_extra=TAKES_NPY)
async def answer_lines(id: str, question: Number, request: Request, scans: TheScans) -> KspaceInfo:
    """The answer is on disk by the time of the reply, which holds the next question."""
    body = await read_array_body(request, await run_in_threadpool(scans.answer_shape, id, question))
    return await run_in_threadpool(scans.answer, id, question, body)


@router.get("/kspace/{id}/questions/{question}/answer", response_class=NpyResponse)
def read_lines(id: str, question: Number, scans: TheScans) -> NpyResponse:
    """The answer as it was received."""
    return NpyResponse(scans.stored_answer(id, question))


@router.get("/kspace/{id}/history")
def scan_history(id: str, scans: TheScans) -> list[LineQuestion]:
    """Every question issued, oldest first."""
    return scans.history(id)


@router.get("/kspace/{id}/gains")
def line_gains(id: str, scans: TheScans) -> list[float | None]:
    """What each line would tell now, in nats. Null for a measured one."""
    return gains_of(scans.belief(id)[1])


@router.get("/kspace/{id}/mask", response_class=MaskResponse)
def read_scan_mask(id: str, scans: TheScans, format: MaskFormat = "npy") -> MaskResponse:
    """The lines measured so far."""
    info = scans.info(id)
    return MaskResponse(mask_file(info.measured, info.settings.instrument.height, format))


@router.get("/kspace/{id}/layers/{layer}.npy", response_class=NpyResponse)
def read_scan_layer(id: str, layer: Layer, scans: TheScans) -> NpyResponse:
    """The MAP `image`, the posterior's `mean` or `deviation`, or the measured `kspace`."""
    return NpyResponse(npy.dumps(layer_of(*scans.belief(id), layer)))


@router.get("/kspace/{id}/layers/{layer}.png", response_class=PngResponse)
async def draw_scan_layer(id: str, layer: Layer, scans: TheScans, live: TheLive) -> PngResponse:
    return PngResponse(
        await live.draw(lambda: picture_of(layer_of(*scans.belief(id), layer), layer))
    )

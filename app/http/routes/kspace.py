"""K-space sessions. They are sessions too: `/sessions` pauses, cancels and deletes them."""

from fastapi import Request
from starlette.concurrency import run_in_threadpool

from app.http.access import OPERATORS, VIEWERS, allow, guarded_router
from app.http.routes.common import (
    TAKES_NPY,
    IdempotencyKey,
    Limit,
    NpyResponse,
    Number,
    Offset,
    TheCaller,
    TheServices,
    read_array_body,
)
from app.http.routes.designs import MaskResponse
from app.http.routes.pictures import PngResponse, TheLive
from dwellwise import npy
from dwellwise.wire.kspace import KspaceInfo, KspaceRequest, Layer, LineQuestion, MaskFormat
from services.mri.images import gains_of, layer_of, picture_of
from services.mri.masks import mask_file

router = guarded_router(tags=["mri"])


@router.post("/kspace", status_code=201)
@allow(OPERATORS)
def create_scan(
    body: KspaceRequest,
    services: TheServices,
    caller: TheCaller,
    idempotency_key: IdempotencyKey = None,
) -> KspaceInfo:
    """Start choosing phase-encode lines. The reply holds the first question."""
    info = services.kspace.create(services.sessions, caller, body, idempotency_key)
    services.jobs.wake()
    return info


@router.get("/kspace")
@allow(VIEWERS)
def list_scans(services: TheServices, limit: Limit = 100, offset: Offset = 0) -> list[KspaceInfo]:
    """Newest first."""
    return services.kspace.page(limit, offset)


@router.get("/kspace/{id}")
@allow(VIEWERS, "session", is_exchange=True)
def read_scan(id: str, services: TheServices) -> KspaceInfo:
    return services.kspace.info(id)


@router.put("/kspace/{id}/questions/{question}/answer", openapi_extra=TAKES_NPY)
@allow(OPERATORS, "session", is_exchange=True)
async def answer_lines(
    id: str, question: Number, request: Request, services: TheServices
) -> KspaceInfo:
    """The answer is on disk by the time of the reply, which holds the next question."""
    body = await read_array_body(
        request, await run_in_threadpool(services.kspace.answer_shape, id, question)
    )
    return await run_in_threadpool(services.kspace.answer, id, question, body)


@router.get("/kspace/{id}/questions/{question}/answer", response_class=NpyResponse)
@allow(VIEWERS, "session")
def read_lines(id: str, question: Number, services: TheServices) -> NpyResponse:
    """The answer as it was received."""
    return NpyResponse(services.kspace.stored_answer(id, question))


@router.get("/kspace/{id}/history")
@allow(VIEWERS, "session")
def scan_history(id: str, services: TheServices) -> list[LineQuestion]:
    """Every question issued, oldest first."""
    return services.kspace.history(id)


@router.get("/kspace/{id}/gains")
@allow(VIEWERS, "session")
def line_gains(id: str, services: TheServices) -> list[float | None]:
    """What each line would tell now, in nats. Null for a measured one."""
    return gains_of(services.kspace.belief(id)[1])


@router.get("/kspace/{id}/mask", response_class=MaskResponse)
@allow(VIEWERS, "session")
def read_scan_mask(id: str, services: TheServices, format: MaskFormat = "npy") -> MaskResponse:
    """The lines measured so far."""
    info = services.kspace.info(id)
    return MaskResponse(mask_file(info.measured, info.settings.instrument.height, format))


@router.get("/kspace/{id}/layers/{layer}.npy", response_class=NpyResponse)
@allow(VIEWERS, "session")
def read_scan_layer(id: str, layer: Layer, services: TheServices) -> NpyResponse:
    """The MAP `image`, the posterior's `mean` or `deviation`, or the measured `kspace`."""
    return NpyResponse(npy.dumps(layer_of(*services.kspace.belief(id), layer)))


@router.get("/kspace/{id}/layers/{layer}.png", response_class=PngResponse)
@allow(VIEWERS, "session")
async def draw_scan_layer(
    id: str, layer: Layer, services: TheServices, live: TheLive
) -> PngResponse:
    return PngResponse(
        await live.draw(lambda: picture_of(layer_of(*services.kspace.belief(id), layer), layer))
    )

"""Specimens: declared first, then uploaded a slice at a time."""

from fastapi import Request
from starlette.concurrency import run_in_threadpool

from app.http.access import OPERATORS, VIEWERS, allow, guarded_router
from app.http.routes.common import (
    TAKES_NPY,
    Limit,
    NpyResponse,
    Number,
    Offset,
    TheCaller,
    TheServices,
    read_array_body,
)
from dwellwise.wire.specimens import SpecimenInfo, SpecimenRequest
from services.specimens.stacks import PlaneKind

router = guarded_router(prefix="/specimens", tags=["specimens"])


@router.post("", status_code=201)
@allow(OPERATORS)
def create_specimen(
    body: SpecimenRequest, services: TheServices, caller: TheCaller
) -> SpecimenInfo:
    return services.specimens.create(caller, body)


@router.get("")
@allow(VIEWERS)
def list_specimens(
    services: TheServices, limit: Limit = 100, offset: Offset = 0
) -> list[SpecimenInfo]:
    return services.specimens.page(limit, offset)


@router.get("/{id}")
@allow(VIEWERS, "specimen")
def read_specimen(id: str, services: TheServices) -> SpecimenInfo:
    return services.specimens.info(id)


@router.delete("/{id}", status_code=204)
@allow(OPERATORS, "specimen")
def delete_specimen(id: str, services: TheServices) -> None:
    services.specimens.delete(id)


@router.put("/{id}/slices/{n}/{layer}", status_code=204, openapi_extra=TAKES_NPY)
@allow(OPERATORS, "specimen", recorded="once")
async def upload_plane(
    id: str, n: Number, layer: PlaneKind, request: Request, services: TheServices
) -> None:
    """A slice's image, or its mask of whole-number labels. Once stored, it does not change."""
    body = await read_array_body(request, await run_in_threadpool(services.specimens.shape, id, n))
    await run_in_threadpool(services.specimens.put, id, layer, n, body)


@router.get("/{id}/slices/{n}/{layer}", response_class=NpyResponse)
@allow(VIEWERS, "specimen")
def read_plane(id: str, n: Number, layer: PlaneKind, services: TheServices) -> NpyResponse:
    return NpyResponse(services.specimens.get(id, layer, n))

"""Specimens: declared first, then uploaded a slice at a time."""

from fastapi import APIRouter, Request
from starlette.concurrency import run_in_threadpool

from app.routes.common import (
    TAKES_NPY,
    Limit,
    NpyResponse,
    Number,
    Offset,
    TheCaller,
    TheService,
    read_array_body,
)
from dwellwise.wire.specimens import SpecimenInfo, SpecimenRequest
from services.specimens import Layer

router = APIRouter(prefix="/specimens", tags=["specimens"])


@router.post("", status_code=201)
def create_specimen(body: SpecimenRequest, service: TheService, caller: TheCaller) -> SpecimenInfo:
    return service.specimens.create(caller, body)


@router.get("")
def list_specimens(
    service: TheService, limit: Limit = 100, offset: Offset = 0
) -> list[SpecimenInfo]:
    return service.specimens.page(limit, offset)


@router.get("/{id}")
def read_specimen(id: str, service: TheService) -> SpecimenInfo:
    return service.specimens.info(id)


@router.delete("/{id}", status_code=204)
def delete_specimen(id: str, service: TheService) -> None:
    service.specimens.delete(id)


@router.put("/{id}/slices/{n}/{layer}", status_code=204, openapi_extra=TAKES_NPY)
async def upload_plane(
    id: str, n: Number, layer: Layer, request: Request, service: TheService
) -> None:
    """A slice's image, or its mask of whole-number labels. Once stored, it does not change."""
    body = await read_array_body(request, await run_in_threadpool(service.specimens.shape, id, n))
    await run_in_threadpool(service.specimens.put, id, layer, n, body)


@router.get("/{id}/slices/{n}/{layer}", response_class=NpyResponse)
def read_plane(id: str, n: Number, layer: Layer, service: TheService) -> NpyResponse:
    return NpyResponse(service.specimens.get(id, layer, n))

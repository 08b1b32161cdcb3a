"""Uploaded MR series, and the reusable masks that are designed on them."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from app.routes.common import Limit, Number, Offset, TheCaller, TheService
from app.routes.labelling import BYTES, TAKES_BYTES, receive_into
from app.routes.pictures import PngResponse
from dwellwise.wire.base import Name
from dwellwise.wire.kspace import DesignInfo, DesignRequest, MaskFormat, Reading, SeriesInfo
from services.design.fourier import to_image
from services.kspace.designs import Designs
from services.kspace.files import Series
from services.kspace.formats import READERS
from services.kspace.layers import picture_of
from services.kspace.shelf import Shelf

router = APIRouter()


class MaskResponse(Response):
    media_type = BYTES


class SeriesFile(Reading):
    filename: Name
    name: Name | None = None
    header: Annotated[str | None, Query(max_length=8192)] = None
    """For a .cfl: the text of its .hdr."""


async def _shelf(service: TheService) -> Shelf:
    return Shelf(service.store)


async def _designs(service: TheService) -> Designs:
    return Designs(service.store, service.jobs)


TheShelf = Annotated[Shelf, Depends(_shelf)]
TheDesigns = Annotated[Designs, Depends(_designs)]


@router.post("/series", status_code=201, openapi_extra=TAKES_BYTES)
async def upload_series(
    given: Annotated[SeriesFile, Query()],
    request: Request,
    shelf: TheShelf,
    service: TheService,
    caller: TheCaller,
) -> SeriesInfo:
    """Keep a file's fully sampled, single-coil slices: images or k-space."""
    with service.uploads.receiving(given.filename, READERS) as file:
        await receive_into(file, request, service)

        def keep() -> SeriesInfo:
            if given.header:
                file.with_suffix(".hdr").write_text(given.header, "utf-8")
            name = given.name or given.filename
            return shelf.add(caller, name, Series(file, given), service.uploads.room())

        return await run_in_threadpool(keep)


@router.get("/series")
def list_series(shelf: TheShelf, limit: Limit = 100, offset: Offset = 0) -> list[SeriesInfo]:
    """Newest first."""
    return shelf.page(limit, offset)


@router.get("/series/{id}")
def read_series(id: str, shelf: TheShelf) -> SeriesInfo:
    return shelf.info(id)


@router.delete("/series/{id}", status_code=204)
def delete_series(id: str, shelf: TheShelf) -> None:
    shelf.delete(id)


@router.get("/series/{id}/slices/{n}/image.png", response_class=PngResponse)
def draw_series_slice(id: str, n: Number, shelf: TheShelf) -> PngResponse:
    return PngResponse(picture_of(to_image(shelf.kspace(id, n)), "image"))


@router.post("/designs", status_code=202)
def begin_design(body: DesignRequest, designs: TheDesigns, caller: TheCaller) -> DesignInfo:
    """Design a mask on uploaded series. It is a job, which `/jobs` can cancel."""
    return designs.begin(caller, body)


@router.get("/designs")
def list_designs(designs: TheDesigns, limit: Limit = 100, offset: Offset = 0) -> list[DesignInfo]:
    """Newest first."""
    return designs.page(limit, offset)


@router.get("/designs/{id}")
def read_design(id: str, designs: TheDesigns) -> DesignInfo:
    return designs.info(id)


@router.get("/designs/{id}/mask", response_class=MaskResponse)
def read_design_mask(id: str, designs: TheDesigns, format: MaskFormat = "npy") -> MaskResponse:
    """One bool for each line of the centred k-space. BART needs both `cfl` and `hdr`."""
    return MaskResponse(designs.mask(id, format))

"""Uploaded MR series, and the reusable masks that are designed on them."""

from typing import Annotated

from fastapi import Query, Request, Response
from starlette.concurrency import run_in_threadpool

from app.http.access import OPERATORS, VIEWERS, allow, guarded_router
from app.http.routes.common import Limit, Number, Offset, TheCaller, TheServices
from app.http.routes.labelling import BYTES, TAKES_BYTES, receive_into
from app.http.routes.pictures import PngResponse
from dwellwise.wire.base import Name
from dwellwise.wire.kspace import DesignInfo, DesignRequest, MaskFormat, Reading, SeriesInfo
from services.files.mr import READERS
from services.mri.images import picture_of
from services.mri.reading import Series
from services.numerics.design.fourier import to_image

router = guarded_router(tags=["mri"])


class MaskResponse(Response):
    media_type = BYTES


class SeriesFile(Reading):
    filename: Name
    name: Name | None = None
    header: Annotated[str | None, Query(max_length=8192)] = None
    """For a .cfl: the text of its .hdr."""


@router.post("/series", status_code=201, openapi_extra=TAKES_BYTES)
@allow(OPERATORS)
async def upload_series(
    given: Annotated[SeriesFile, Query()],
    request: Request,
    services: TheServices,
    caller: TheCaller,
) -> SeriesInfo:
    """Keep a file's fully sampled, single-coil slices: images or k-space."""
    with services.uploads.receiving(given.filename, READERS) as file:
        await receive_into(file, request, services)

        def keep() -> SeriesInfo:
            if given.header:
                file.with_suffix(".hdr").write_text(given.header, "utf-8")
            name = given.name or given.filename
            return services.series.add(caller, name, Series(file, given))

        return await run_in_threadpool(keep)


@router.get("/series")
@allow(VIEWERS)
def list_series(services: TheServices, limit: Limit = 100, offset: Offset = 0) -> list[SeriesInfo]:
    """Newest first."""
    return services.series.page(limit, offset)


@router.get("/series/{id}")
@allow(VIEWERS, "series")
def read_series(id: str, services: TheServices) -> SeriesInfo:
    return services.series.info(id)


@router.delete("/series/{id}", status_code=204)
@allow(OPERATORS, "series")
def delete_series(id: str, services: TheServices) -> None:
    services.series.delete(id)


@router.get("/series/{id}/slices/{n}/image.png", response_class=PngResponse)
@allow(VIEWERS, "series")
def draw_series_slice(id: str, n: Number, services: TheServices) -> PngResponse:
    return PngResponse(picture_of(to_image(services.series.kspace(id, n)), "image"))


@router.post("/designs", status_code=202)
@allow(OPERATORS)
def begin_design(body: DesignRequest, services: TheServices, caller: TheCaller) -> DesignInfo:
    """Design a mask on uploaded series. It is a job, which `/jobs` can cancel."""
    return services.designs.begin(caller, body)


@router.get("/designs")
@allow(VIEWERS)
def list_designs(services: TheServices, limit: Limit = 100, offset: Offset = 0) -> list[DesignInfo]:
    """Newest first."""
    return services.designs.page(limit, offset)


@router.get("/designs/{id}")
@allow(VIEWERS, "job")
def read_design(id: str, services: TheServices) -> DesignInfo:
    return services.designs.info(id)


@router.get("/designs/{id}/mask", response_class=MaskResponse)
@allow(VIEWERS, "job")
def read_design_mask(id: str, services: TheServices, format: MaskFormat = "npy") -> MaskResponse:
    """One bool for each line of the centred k-space. BART needs both `cfl` and `hdr`."""
    return MaskResponse(services.designs.mask(id, format))

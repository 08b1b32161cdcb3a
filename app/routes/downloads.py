"""What a user takes away: exports, tables and the report."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import FileResponse, HTMLResponse

from app.routes.common import TheService
from app.routes.pictures import TheStudio
from dwellwise.wire import base
from dwellwise.wire.sessions import State
from services.errors import ConflictError
from services.report import tables
from services.report.downloads import Download, Downloads, Format
from services.report.page import report
from services.segmentation.tables import Row, write_csv

router = APIRouter(tags=["downloads"])
keyless = APIRouter(include_in_schema=False)


async def _downloads(request: Request) -> Downloads:
    return request.app.state.downloads


TheDownloads = Annotated[Downloads, Depends(_downloads)]


class CsvResponse(Response):
    media_type = "text/csv"


class ExportRequest(base.Request):
    format: Format


class ExportInfo(base.Reply):
    id: str
    state: Literal["running", "finished", "failed"]
    progress: float
    error: str | None
    url: str
    """Gives the finished file for an hour, with no key: a browser cannot add one to a download."""


def _describe(download: Download) -> ExportInfo:
    return ExportInfo.model_validate(vars(download) | {"url": f"/downloads/{download.id}"})


def _csv(columns: Sequence[str], rows: Iterable[Row]) -> CsvResponse:
    with TemporaryDirectory() as folder:
        write_csv(path := Path(folder, "table.csv"), columns, rows)
        return CsvResponse(path.read_bytes())


@router.post("/sessions/{id}/exports", status_code=202)
def begin_export(id: str, body: ExportRequest, downloads: TheDownloads) -> ExportInfo:
    """Write the finished slices on the server. Follow it at `/exports/{id}`."""
    return _describe(downloads.begin(id, body.format))


@router.get("/exports/{id}")
def read_export(id: str, downloads: TheDownloads) -> ExportInfo:
    return _describe(downloads.find(id))


@keyless.get("/downloads/{id}")
def download_export(id: str, downloads: TheDownloads) -> FileResponse:
    if (download := downloads.find(id)).state != "finished":
        raise ConflictError(f"the export is {download.state}")
    return FileResponse(path := downloads.path(download), filename=path.name)


@router.get("/sessions/{id}/report", response_class=HTMLResponse)
def read_report(id: str, service: TheService, studio: TheStudio) -> HTMLResponse:
    """The methods and figures, on one self-contained page."""
    return HTMLResponse(report(service, studio, id))


@router.get("/sessions/{id}/slices.csv", response_class=CsvResponse)
def tabulate_slices(id: str, service: TheService) -> CsvResponse:
    return _csv(tables.SLICE_COLUMNS, tables.slice_table(service.store, id))


@router.get("/overview.csv", response_class=CsvResponse)
def tabulate_sessions(
    service: TheService,
    q: Annotated[str, Query(max_length=200, pattern=r"^[^\x00]*$")] = "",
    state: State | None = None,
) -> CsvResponse:
    """Every session that `/overview` would list. Text that a spreadsheet would run gets a `'`."""
    return _csv(tables.SESSION_COLUMNS, tables.session_table(service.store, q, state))

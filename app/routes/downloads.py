"""What a user takes away: exports, tables and the report."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import HTMLResponse

from app.routes.common import TheCaller, TheService
from app.routes.jobs import Range, file_response
from app.routes.pictures import TheStudio
from dwellwise.wire import base
from dwellwise.wire.sessions import State
from services.jobs.export import Format
from services.report import tables
from services.report.downloads import Downloads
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
    """Gives the finished file for 15 minutes, with no key, which a browser cannot add."""


def _csv(columns: Sequence[str], rows: Iterable[Row]) -> CsvResponse:
    with TemporaryDirectory() as folder:
        write_csv(path := Path(folder, "table.csv"), columns, rows)
        return CsvResponse(path.read_bytes())


@router.post("/sessions/{id}/exports", status_code=202)
def begin_export(
    id: str, body: ExportRequest, downloads: TheDownloads, caller: TheCaller
) -> ExportInfo:
    """Write the finished slices on the server. Follow it at `/exports/{id}`; it is a job too."""
    return read_export(downloads.begin(caller, id, body.format), downloads)


@router.get("/exports/{id}")
def read_export(id: str, downloads: TheDownloads) -> ExportInfo:
    return ExportInfo.model_validate(downloads.describe(id))


@keyless.get("/downloads/{link}")
def download_export(link: str, downloads: TheDownloads, range: Range = None) -> Response:
    return file_response(downloads.file(link), range)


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

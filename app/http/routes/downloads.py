"""What a user takes away: exports, tables and the report."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from fastapi.responses import HTMLResponse

from app.http.access import VIEWERS, allow, guarded_router
from app.http.routes.common import TheCaller, TheHolder, TheKeyring, TheServices
from app.http.routes.jobs import Range, file_response
from dwellwise.wire import base
from dwellwise.wire.sessions import State
from services.files.tables import Row, write_csv
from services.results.exports.job import Format
from services.results.report import tables
from services.results.report.page import report

router = guarded_router(tags=["downloads"])
keyless = APIRouter(include_in_schema=False)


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
    """Gives the finished file with no key, which a browser cannot add. It lasts for 15 minutes,
    or until the key that asked for it ends."""


def _csv(columns: Sequence[str], rows: Iterable[Row]) -> CsvResponse:
    with TemporaryDirectory() as folder:
        write_csv(path := Path(folder, "table.csv"), columns, rows)
        return CsvResponse(path.read_bytes())


@router.post("/sessions/{id}/exports", status_code=202)
@allow(VIEWERS, "session")
def begin_export(
    id: str,
    body: ExportRequest,
    services: TheServices,
    caller: TheCaller,
    holder: TheHolder,
    keyring: TheKeyring,
) -> ExportInfo:
    """Write the finished slices on the server. Follow it at `/exports/{id}`; it is a job too."""
    return read_export(services.downloads.begin(caller, id, body.format), services, holder, keyring)


@router.get("/exports/{id}")
@allow(VIEWERS, "job")
def read_export(
    id: str, services: TheServices, holder: TheHolder, keyring: TheKeyring
) -> ExportInfo:
    return ExportInfo.model_validate(services.downloads.describe(id, keyring, holder.id))


@keyless.get("/downloads/{link}")
def download_export(
    link: str, services: TheServices, keyring: TheKeyring, range: Range = None
) -> Response:
    return file_response(services.downloads.file(link, keyring), range)


@router.get("/sessions/{id}/report", response_class=HTMLResponse)
@allow(VIEWERS, "session")
def read_report(id: str, services: TheServices) -> HTMLResponse:
    """The methods and figures, on one self-contained page."""
    return HTMLResponse(
        report(services.store, services.sessions, services.scorers, services.pictures, id)
    )


@router.get("/sessions/{id}/slices.csv", response_class=CsvResponse)
@allow(VIEWERS, "session")
def tabulate_slices(id: str, services: TheServices) -> CsvResponse:
    return _csv(tables.SLICE_COLUMNS, tables.slice_table(services.store, id))


@router.get("/overview.csv", response_class=CsvResponse)
@allow(VIEWERS)
def tabulate_sessions(
    services: TheServices,
    q: Annotated[str, Query(max_length=200, pattern=r"^[^\x00]*$")] = "",
    state: State | None = None,
) -> CsvResponse:
    """Every session that `/overview` would list. Text that a spreadsheet would run gets a `'`."""
    return _csv(
        tables.SESSION_COLUMNS, tables.session_table(services.store, services.sessions, q, state)
    )

"""Background work of any kind, and the files that it leaves."""

import re
from itertools import chain
from typing import Annotated

from fastapi import APIRouter, Header, HTTPException, Response
from fastapi.responses import StreamingResponse

from app.routes.common import Limit, Offset, TheCaller, TheService
from dwellwise.wire.benchmarks import BenchmarkRequest
from dwellwise.wire.scorers import JobInfo, JobState
from services.benchmark.orders import order_benchmark
from services.jobs.files import JobFile

router = APIRouter(tags=["jobs"])

Range = Annotated[str | None, Header(description="`bytes=FIRST-` or `bytes=FIRST-LAST`")]


class FileResponse(StreamingResponse):
    media_type = "application/octet-stream"


def file_response(file: JobFile, range: str | None) -> Response:
    """One range lets a download resume. RFC 9110 allows a server to ignore any other form."""
    headers = {
        "Accept-Ranges": "bytes",
        "Content-Disposition": f'attachment; filename="{file.name}"',
        "ETag": f'"{file.id}"',
    }
    start, stop = 0, file.size
    if asked := re.fullmatch(r"bytes=([0-9]{1,18})-([0-9]{1,18})?", range or ""):
        start, stop = int(asked[1]), min(int(asked[2] or stop) + 1, stop)
        if start >= stop:
            whole = {"Content-Range": f"bytes */{file.size}"}
            raise HTTPException(416, f"the file has {file.size} bytes", whole)
        headers["Content-Range"] = f"bytes {start}-{stop - 1}/{file.size}"
    headers["Content-Length"] = str(stop - start)
    parts = file.read(start, stop)
    first = next(parts)  # while a fault can still set the status
    return FileResponse(chain([first], parts), 206 if asked else 200, headers)


@router.post("/benchmarks", status_code=202)
def begin_benchmark(body: BenchmarkRequest, service: TheService, caller: TheCaller) -> JobInfo:
    """Repeat the 2013 paper's experiments in simulation. The job's file is a zip of the results."""
    return order_benchmark(service, caller, body)


@router.get("/jobs")
def list_jobs(
    service: TheService,
    state: JobState | None = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> list[JobInfo]:
    """Newest first."""
    return service.jobs.page(state, limit, offset)


@router.get(
    "/jobs/{id}/file",
    response_class=FileResponse,
    status_code=200,
    responses={206: {"description": "The range", "content": {FileResponse.media_type: {}}}},
)
def read_job_file(id: str, service: TheService, range: Range = None) -> Response:
    """What an export or a benchmark wrote."""
    return file_response(service.jobs.file(id), range)

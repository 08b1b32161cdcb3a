"""Background work of any kind, and the files that it leaves."""

import re
from itertools import chain
from typing import Annotated

from fastapi import Header, HTTPException, Response
from fastapi.responses import StreamingResponse

from app.http.access import OPERATORS, VIEWERS, allow, guarded_router
from app.http.routes.common import Limit, Offset, TheCaller, TheServices
from dwellwise.wire.benchmarks import BenchmarkRequest
from dwellwise.wire.scorers import JobInfo, JobState
from services.benchmark.job import checked
from services.platform.jobs.files import JobFile

router = guarded_router(tags=["jobs"])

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
@allow(OPERATORS)
def begin_benchmark(body: BenchmarkRequest, services: TheServices, caller: TheCaller) -> JobInfo:
    """Repeat the 2013 paper's experiments in simulation. The job's file is a zip of the results."""
    request = checked(body, services.specimens, services.scorers)
    return services.jobs.submit(caller, "benchmark", request)


@router.get("/jobs")
@allow(VIEWERS)
def list_jobs(
    services: TheServices,
    state: JobState | None = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> list[JobInfo]:
    """Newest first."""
    return services.jobs.page(state, limit, offset)


@router.get(
    "/jobs/{id}/file",
    response_class=FileResponse,
    status_code=200,
    responses={206: {"description": "The range", "content": {FileResponse.media_type: {}}}},
)
@allow(VIEWERS, "job")
def read_job_file(id: str, services: TheServices, range: Range = None) -> Response:
    """What an export or a benchmark wrote."""
    return file_response(services.jobs.file(id), range)


@router.get("/jobs/{id}")
@allow(VIEWERS, "job")
def read_job(id: str, services: TheServices) -> JobInfo:
    return services.jobs.info(id)


@router.post("/jobs/{id}/cancel")
@allow(OPERATORS, "job")
def cancel_job(id: str, services: TheServices) -> JobInfo:
    return services.jobs.cancel(id)

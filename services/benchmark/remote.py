"""Has a server run the benchmark as a job, and fetches the results."""

import io
from contextlib import suppress
from pathlib import Path
from zipfile import ZipFile

from dwellwise import Client, DwellwiseError
from dwellwise.jobs import wait_for
from dwellwise.wire.scorers import JobInfo
from services.benchmark.suite import Suite
from services.core.progress import Progress


def run_as_job(client: Client, suite: Suite, out: Path, progress: Progress) -> str:
    """As `run_suite`. Interrupted, it cancels the job."""
    images, masks, pixel_size_nm, scorers, settings = suite
    specimen = client.upload_specimen("benchmark", images, masks, pixel_size_nm)
    ids = {kind: scorer.id for kind, scorer in scorers.items()} | {"specimen": specimen.id}
    try:
        job = JobInfo.model_validate(
            client.connection.post("/benchmarks", settings.model_dump() | ids)
        )
        try:
            job = wait_for(client.connection, job, progress)
        except KeyboardInterrupt:
            client.connection.post(f"/jobs/{job.id}/cancel")
            raise
    finally:
        with suppress(DwellwiseError):  # a job that we lost sight of still needs it
            client.delete_specimen(specimen.id)
    with ZipFile(
        io.BytesIO(client.connection.request("GET", f"/jobs/{job.id}/file").content)
    ) as zipped:
        for name in zipped.namelist():
            (out / Path(name).name).write_bytes(zipped.read(name))
    assert job.result
    return job.result["table"]

"""Exports made on the server, as jobs, for a browser to fetch."""

from typing import Any

from itsdangerous import TimestampSigner

from models.jobs import JobRow
from services.core.errors import NotFoundError
from services.platform.jobs.files import JobFile
from services.platform.jobs.queue import Jobs
from services.platform.storage.store import Caller, Store
from services.results.exports.job import ExportSettings, Format, StoredSource

LINK_S = 900  # short, since a link outlives a revoked key
STATES = {"queued": "running", "cancelled": "failed"}


class Downloads:
    def __init__(self, store: Store, jobs: Jobs) -> None:
        self._store, self._jobs = store, jobs

    def begin(self, caller: Caller, session: str, format: Format) -> str:
        StoredSource(self._store, session)  # refuses a session that has nothing to export
        return self._jobs.submit(caller, "export", ExportSettings(format=format), session).id

    def describe(self, id: str) -> dict[str, Any]:
        if (job := self._find(id)) is None:
            raise NotFoundError("there is no such export; each is kept for a few hours")
        return vars(job) | {
            "state": STATES.get(job.state, job.state),
            "error": "the export was cancelled" if job.state == "cancelled" else job.error,
            "url": f"/downloads/{_signer(job).sign(job.id).decode()}",
        }

    def file(self, link: str) -> JobFile:
        id = link.partition(".")[0]
        job = self._find(id) if id.isalnum() else None
        if job is None or not _signer(job).validate(link, LINK_S):
            raise NotFoundError("this link is wrong or has expired; ask for the export again")
        return JobFile(self._store.blobs, job)

    def _find(self, id: str) -> JobRow | None:
        with self._store.db.read() as db:
            job = db.get(JobRow, id)
        return job if job and job.kind == "export" else None


def _signer(job: JobRow) -> TimestampSigner:
    return TimestampSigner(job.request["secret"])

"""Exports made on the server, as jobs, for a browser to fetch."""

from typing import Any

from itsdangerous import TimestampSigner

from models.jobs import JobRow
from services.core.errors import NotFoundError
from services.platform.access.keyring import Keyring
from services.platform.jobs.files import JobFile
from services.platform.jobs.queue import Jobs
from services.platform.storage.store import Caller, Store
from services.results.exports.job import ExportSettings, Format, StoredSource

LINK_S = 900
STATES = {"queued": "running", "cancelled": "failed"}


class Downloads:
    def __init__(self, store: Store, jobs: Jobs) -> None:
        self._store, self._jobs = store, jobs

    def begin(self, caller: Caller, session: str, format: Format) -> str:
        StoredSource(self._store, session)  # refuses a session that has nothing to export
        return self._jobs.submit(caller, "export", ExportSettings(format=format), session).id

    def describe(self, id: str, keyring: Keyring, key_id: str | None) -> dict[str, Any]:
        if (job := self._find(id)) is None:
            raise NotFoundError("there is no such export; each is kept for a few hours")
        link = _signer(job, keyring.stamp(key_id) or "").sign(f"{job.id}-{key_id or ''}")
        return vars(job) | {
            "state": STATES.get(job.state, job.state),
            "error": "the export was cancelled" if job.state == "cancelled" else job.error,
            "url": f"/downloads/{link.decode()}",
        }

    def file(self, link: str, keyring: Keyring) -> JobFile:
        """A link ends with the key that asked for it."""
        id, _, key_id = link.partition(".")[0].partition("-")
        job = self._find(id) if (id + key_id).isalnum() else None
        stamp = keyring.stamp(key_id or None) if job else None
        if not (job and stamp and _signer(job, stamp).validate(link, LINK_S)):
            raise NotFoundError("this link is wrong or has expired; ask for the export again")
        return JobFile(self._store.blobs, job)

    def _find(self, id: str) -> JobRow | None:
        with self._store.db.read() as db:
            job = db.get(JobRow, id)
        return job if job and job.kind == "export" else None


def _signer(job: JobRow, stamp: str) -> TimestampSigner:
    return TimestampSigner(job.request["secret"], salt=stamp)

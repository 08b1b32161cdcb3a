"""Reusable masks as jobs."""

from sqlalchemy import select

from dwellwise.wire.kspace import Design, DesignInfo, DesignRequest, MaskFormat
from models.jobs import JobRow
from services.core.errors import ConflictError, NotFoundError
from services.core.stored import as_stored
from services.mri.masks import mask_file, require_lines, spread
from services.mri.series import SeriesStore
from services.platform.jobs.queue import Jobs
from services.platform.storage.store import Caller, Store, fetch

KIND = "design"


class Designs:
    def __init__(self, store: Store, jobs: Jobs) -> None:
        self._store, self._jobs = store, jobs

    def begin(self, caller: Caller, request: DesignRequest) -> DesignInfo:
        """Refuses at once what the job would refuse later."""
        series = [SeriesStore(self._store).info(id) for id in request.series]
        require_lines(request.lines, [(each.name, each.height) for each in series])
        spread([each.slices for each in series], request.slices)
        return self.info(self._jobs.submit(caller, KIND, request).id)

    def info(self, id: str) -> DesignInfo:
        with self._store.db.read() as db:
            if (job := fetch(db, JobRow, id)).kind != KIND:
                raise NotFoundError(f"there is no design {id!r}")
            return _describe(job)

    def page(self, limit: int, offset: int) -> list[DesignInfo]:
        query = select(JobRow).filter_by(kind=KIND).order_by(JobRow.created_at.desc())
        with self._store.db.read() as db:
            jobs = db.scalars(query.limit(limit).offset(offset))
            return [_describe(job) for job in jobs]

    def mask(self, id: str, format: MaskFormat) -> bytes:
        if (info := self.info(id)).result is None:
            raise ConflictError(f"the design has no mask, as its state is {info.state}")
        design = Design.model_validate(info.result)
        return mask_file(design.lines, design.height, format)


def _describe(job: JobRow) -> DesignInfo:
    return DesignInfo.model_validate(vars(job) | {"request": as_stored(DesignRequest, job.request)})

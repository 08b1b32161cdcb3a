"""The work of the jobs `design` and `scan`."""

from typing import Any

from threadpoolctl import threadpool_limits

from dwellwise import npy
from dwellwise.wire.kspace import DesignRequest, SimulatedScanner
from models.jobs import JobRow
from models.sessions import SessionRow
from services.core.errors import UnavailableError
from services.core.progress import Progress
from services.core.stored import as_stored
from services.mri.images import layer_of
from services.mri.masks import make_design
from services.mri.series import SeriesStore, StoredSeries
from services.mri.sessions import KspaceSessions
from services.numerics.design.fourier import to_image
from services.numerics.design.reconstruction import psnr
from services.platform.storage.store import Store, fetch
from services.sessions.states import pause_if_running
from services.simulators.scanner import full_scan


def design_mask(store: Store, job: JobRow, progress: Progress) -> dict[str, Any]:
    request = as_stored(DesignRequest, job.request)
    stacks = [StoredSeries(SeriesStore(store), id) for id in request.series]
    return make_design(stacks, request.slices, request, progress).model_dump()


def run_simulated_scanner(store: Store, job: JobRow, progress: Progress) -> dict[str, Any] | None:
    """Answers until the session stops running. Resuming it starts a new job."""
    assert job.session_id
    try:
        with threadpool_limits(1, "blas"):
            return _scan(store, job.session_id, progress)
    except UnavailableError:
        raise
    except Exception as error:
        with store.db.write() as db:
            session = fetch(db, SessionRow, job.session_id, lock=True)
            pause_if_running(db, session, f"the simulated scanner failed: {error}")
        raise


def _scan(store: Store, id: str, progress: Progress) -> dict[str, Any] | None:
    scans = KspaceSessions(store)
    info = scans.info(id)
    settings = info.settings
    scanner, subject = settings.instrument, None
    assert isinstance(scanner, SimulatedScanner)
    if scanner.series:
        subject = SeriesStore(store).kspace(scanner.series, scanner.slice or 0)
    kspace = full_scan(subject, scanner, settings.seed)
    while question := info.question:
        info = scans.answer(id, question.id, npy.dumps(kspace[question.lines]))
        progress(len(info.measured) / settings.lines)
    if info.state != "finished":
        return None
    return {"psnr_db": psnr(layer_of(*scans.belief(id), "image"), to_image(kspace))}

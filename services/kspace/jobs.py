"""The work of the jobs `design` and `scan`."""

from collections.abc import Callable
from typing import Any

from threadpoolctl import threadpool_limits

from dwellwise import npy
from dwellwise.wire.kspace import DesignRequest, SimulatedScanner
from models.jobs import JobRow
from models.sessions import SessionRow
from services.design.fourier import to_image
from services.design.reconstruction import psnr
from services.errors import UnavailableError
from services.kspace.layers import layer_of
from services.kspace.ledger import Scans
from services.kspace.masks import make_design
from services.kspace.scanner import full_scan
from services.kspace.shelf import Shelf, Shelved
from services.sessions import pause_if_running
from services.storage.store import Store, fetch


def design_mask(store: Store, job: JobRow, progress: Callable[[float], None]) -> dict[str, Any]:
    request = DesignRequest.model_validate(job.request)
    stacks = [Shelved(Shelf(store), id) for id in request.series]
    return make_design(stacks, request.slices, request, progress).model_dump()


def run_simulated_scanner(
    store: Store, job: JobRow, progress: Callable[[float], None]
) -> dict[str, Any] | None:
    """Answers until the session stops running. Resuming it calls a new job."""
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


def _scan(store: Store, id: str, progress: Callable[[float], None]) -> dict[str, Any] | None:
    scans = Scans(store)
    info = scans.info(id)
    settings = info.settings
    assert isinstance(settings.instrument, SimulatedScanner)
    kspace = full_scan(Shelf(store), settings.instrument, settings.seed)
    while question := info.question:
        info = scans.answer(id, question.id, npy.dumps(kspace[question.lines]))
        progress(len(info.measured) / settings.lines)
    if info.state != "finished":
        return None
    return {"psnr_db": psnr(layer_of(*scans.belief(id), "image"), to_image(kspace))}

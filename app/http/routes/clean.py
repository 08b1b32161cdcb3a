"""The clean view. Its pixels are the layers `clean` and `clean_sd` of slices and pictures."""

from app.http.access import OPERATORS, VIEWERS, allow, guarded_router
from app.http.routes.common import TheCaller, TheServices
from dwellwise.wire.clean import CleanInfo, CleanRequest
from dwellwise.wire.scorers import JobInfo
from services.imaging.slices import clean
from services.results.clean import view

router = guarded_router(tags=["clean view"])


def marking(layer: str) -> dict[str, str]:
    """The header that tells a reconstructed layer from a measured one."""
    return {"Dwellwise-Reconstruction": "true"} if layer in clean.RECONSTRUCTED else {}


@router.post("/sessions/{id}/clean", status_code=202)
@allow(OPERATORS, "session")
def make_clean_view(
    id: str, services: TheServices, caller: TheCaller, body: CleanRequest | None = None
) -> JobInfo:
    """Reconstruct finished slices. Those that have a clean view keep it."""
    return view.begin(services.store, services.jobs, caller, id, body or CleanRequest())


@router.get("/sessions/{id}/clean")
@allow(VIEWERS, "session")
def read_clean_view(id: str, services: TheServices) -> CleanInfo:
    return view.describe(services.store, id)


@router.delete("/sessions/{id}/clean", status_code=204)
@allow(OPERATORS, "session")
def discard_clean_view(id: str, services: TheServices) -> None:
    """Free its space. No measured pixel goes with it."""
    clean.discard(services.store, id)

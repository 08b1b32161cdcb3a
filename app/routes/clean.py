"""The clean view. Its pixels are the layers `clean` and `clean_sd` of slices and pictures."""

from fastapi import APIRouter

from app.routes.common import TheCaller, TheService
from dwellwise.wire.clean import CleanInfo, CleanRequest
from dwellwise.wire.scorers import JobInfo
from services.clean import orders, shelf

router = APIRouter(tags=["clean view"])


def marking(layer: str) -> dict[str, str]:
    """The header that tells a reconstructed layer from a measured one."""
    return {"Dwellwise-Reconstruction": "true"} if layer in shelf.RECONSTRUCTED else {}


@router.post("/sessions/{id}/clean", status_code=202)
def make_clean_view(
    id: str, service: TheService, caller: TheCaller, body: CleanRequest | None = None
) -> JobInfo:
    """Reconstruct finished slices. Those that have a clean view keep it."""
    return orders.order(service, caller, id, body or CleanRequest())


@router.get("/sessions/{id}/clean")
def read_clean_view(id: str, service: TheService) -> CleanInfo:
    return orders.describe(service.store, id)


@router.delete("/sessions/{id}/clean", status_code=204)
def discard_clean_view(id: str, service: TheService) -> None:
    """Free its space. No measured pixel goes with it."""
    shelf.discard(service.store, id)

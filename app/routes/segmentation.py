"""What a segmentation is made from."""

from fastapi import APIRouter

from app.routes.common import NpyResponse, Number, TheService
from dwellwise import npy
from services.segmentation.evidence import evidence

router = APIRouter(tags=["slices"])


@router.get("/sessions/{id}/slices/{n}/evidence", response_class=NpyResponse)
def read_evidence(
    id: str,
    n: Number,
    service: TheService,
    scorer: str | None = None,
    top: int = 0,
    bottom: int = 0,
    a: int = 0,
    b: int = 0,
) -> NpyResponse:
    """A scorer's log-odds of a target for each 2 × 2 pixels of the acquired image.

    The scorer is the session's latest by default. A `bottom` or `b` of 0 means the frame's edge.
    """
    return NpyResponse(npy.dumps(evidence(service, id, n, scorer, (top, bottom, a, b))))

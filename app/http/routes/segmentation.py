"""What a segmentation is made from."""

from app.http.access import VIEWERS, allow, guarded_router
from app.http.routes.common import NpyResponse, Number, TheServices
from dwellwise import npy
from services.results.segmentation.evidence import evidence

router = guarded_router(tags=["slices"])


@router.get("/sessions/{id}/slices/{n}/evidence", response_class=NpyResponse)
@allow(VIEWERS, "session")
def read_evidence(
    id: str,
    n: Number,
    services: TheServices,
    scorer: str | None = None,
    top: int = 0,
    bottom: int = 0,
    a: int = 0,
    b: int = 0,
) -> NpyResponse:
    """A scorer's log-odds of a target for each 2 × 2 pixels of the acquired image.

    The scorer is the session's latest by default. A `bottom` or `b` of 0 means the frame's edge.
    """
    scorer_id = services.scorers.info(scorer).id if scorer else None
    read = evidence(services.store, services.setup, id, n, scorer_id, (top, bottom, a, b))
    return NpyResponse(npy.dumps(read))

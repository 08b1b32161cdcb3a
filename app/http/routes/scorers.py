"""Scorers."""

from fastapi import Response

from app.http.access import OPERATORS, VIEWERS, allow, guarded_router
from app.http.routes.common import Limit, Offset, TheCaller, TheServices
from dwellwise.wire.scorers import ScorerInfo, ScorerRequest

router = guarded_router(tags=["scorers"])


@router.post("/scorers", status_code=202)
@allow(OPERATORS)
def train_scorer(body: ScorerRequest, services: TheServices, caller: TheCaller) -> ScorerInfo:
    """Start training. Follow it at `/jobs/{job.id}`."""
    return services.scorers.train(caller, body)


@router.get("/scorers")
@allow(VIEWERS)
def list_scorers(services: TheServices, limit: Limit = 100, offset: Offset = 0) -> list[ScorerInfo]:
    return services.scorers.page(limit, offset)


@router.get("/scorers/{id}/weights", response_class=Response)
@allow(VIEWERS, "scorer")
def read_weights(id: str, services: TheServices) -> Response:
    """The scorer's plain arrays, as a Zstandard-compressed .npz file."""
    return Response(services.scorers.weights(id), media_type="application/zstd")


@router.get("/scorers/{name_or_id:path}")
@allow(VIEWERS, "scorer")
def read_scorer(name_or_id: str, services: TheServices) -> ScorerInfo:
    return services.scorers.info(name_or_id)


@router.delete("/scorers/{id}", status_code=204)
@allow(OPERATORS, "scorer")
def delete_scorer(id: str, services: TheServices) -> None:
    services.scorers.delete(id)

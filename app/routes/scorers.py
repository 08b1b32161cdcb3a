"""Scorers, and the jobs that train them."""

from fastapi import APIRouter, Response

from app.routes.common import Limit, Offset, TheCaller, TheService
from dwellwise.wire.scorers import JobInfo, ScorerInfo, ScorerRequest

router = APIRouter(tags=["scorers"])


@router.post("/scorers", status_code=202)
def train_scorer(body: ScorerRequest, service: TheService, caller: TheCaller) -> ScorerInfo:
    """Start training. Follow it at `/jobs/{job.id}`."""
    return service.library.train(caller, body)


@router.get("/scorers")
def list_scorers(service: TheService, limit: Limit = 100, offset: Offset = 0) -> list[ScorerInfo]:
    return service.library.page(limit, offset)


@router.get("/scorers/{id}/weights", response_class=Response)
def read_weights(id: str, service: TheService) -> Response:
    """The scorer's plain arrays, as a Zstandard-compressed .npz file."""
    return Response(service.library.weights(id), media_type="application/zstd")


@router.get("/scorers/{name_or_id:path}")
def read_scorer(name_or_id: str, service: TheService) -> ScorerInfo:
    return service.library.info(name_or_id)


@router.delete("/scorers/{id}", status_code=204)
def delete_scorer(id: str, service: TheService) -> None:
    service.library.delete(id)


@router.get("/jobs/{id}")
def read_job(id: str, service: TheService) -> JobInfo:
    return service.jobs.info(id)


@router.post("/jobs/{id}/cancel")
def cancel_job(id: str, service: TheService) -> JobInfo:
    return service.jobs.cancel(id)

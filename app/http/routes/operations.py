"""What a proxy and a monitor ask."""

from fastapi import APIRouter, HTTPException, Request, Response
from prometheus_client import REGISTRY, generate_latest
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4
from starlette.concurrency import run_in_threadpool

from app.http.access import VIEWERS, allow, guarded_router
from app.http.problems import MEDIA_TYPE
from app.http.routes.common import TheServices
from dwellwise.wire.base import Problem
from services.platform.health import StoreGauges
from services.platform.meters import READY

router = guarded_router(tags=["operations"])
keyless = APIRouter(tags=["operations"])

_NOT_READY = {
    "description": "Not ready",
    "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}},
}


class MetricsResponse(Response):
    media_type = CONTENT_TYPE_PLAIN_0_0_4


@keyless.get("/readyz", responses={503: _NOT_READY})
async def readiness(request: Request) -> dict[str, str]:
    """Whether the database and the blob store work, and the server is not stopping."""
    if fault := await request.app.state.readiness.fault():
        raise HTTPException(503, fault)
    return {"status": "ready"}


@router.get("/metrics", response_class=MetricsResponse)
@allow(VIEWERS, spans_groups=True)
async def read_metrics(request: Request, services: TheServices) -> MetricsResponse:
    """For Prometheus. A server that is not ready leaves out the store's figures."""
    READY.set(is_ready := not await request.app.state.readiness.fault())
    sources = [REGISTRY, StoreGauges(services.store)] if is_ready else [REGISTRY]
    return MetricsResponse(await run_in_threadpool(b"".join, map(generate_latest, sources)))

"""Sessions: starting, steering and reading them."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Response

from app.routes.common import (
    After,
    IdempotencyKey,
    Limit,
    Offset,
    SliceFilter,
    TheCaller,
    TheService,
)
from dwellwise.wire.sessions import Event, PosteriorInfo, SessionInfo, SessionRequest, State

LARGEST_ID = 2**53  # of a posterior; past it, JavaScript's numbers have gaps

router = APIRouter(tags=["sessions"])


@router.post("/sessions", status_code=201)
def create_session(
    body: SessionRequest,
    service: TheService,
    caller: TheCaller,
    idempotency_key: IdempotencyKey = None,
) -> SessionInfo:
    """Start an acquisition. `{}` runs `targeted` on the simulator and its synthetic tissue."""
    return service.sessions.info(service.supervisor.create(caller, body, idempotency_key))


@router.get("/sessions")
def list_sessions(
    service: TheService, state: State | None = None, limit: Limit = 100, offset: Offset = 0
) -> list[SessionInfo]:
    """Newest first."""
    return service.sessions.page(state, limit, offset)


@router.get("/sessions/{id}")
def read_session(id: str, service: TheService) -> SessionInfo:
    return service.sessions.info(id)


@router.post("/sessions/{id}/pause")
def pause_session(id: str, service: TheService) -> SessionInfo:
    return service.sessions.change_state(id, "paused", "paused on request")


@router.post("/sessions/{id}/resume")
def resume_session(id: str, service: TheService) -> SessionInfo:
    info = service.sessions.change_state(id, "running")
    service.supervisor.wake(id)
    return info


@router.post("/sessions/{id}/cancel")
def cancel_session(id: str, service: TheService) -> SessionInfo:
    """End the session for good. What it acquired stays readable."""
    return service.sessions.change_state(id, "cancelled", "cancelled on request")


@router.delete("/sessions/{id}", status_code=204)
def delete_session(id: str, service: TheService) -> None:
    """Erase a session that has ended, with its pixels."""
    service.sessions.delete(id)


@router.get("/sessions/{id}/events")
def list_events(id: str, service: TheService, after: After = 0, limit: Limit = 100) -> list[Event]:
    """Warnings and changes of state, oldest first."""
    return service.sessions.events(id, after, limit)


@router.get("/sessions/{id}/posteriors")
def list_posteriors(
    id: str,
    service: TheService,
    slice: SliceFilter = None,
    after: Annotated[int, Query(ge=0, le=LARGEST_ID)] = 0,
    limit: Limit = 100,
) -> list[PosteriorInfo]:
    """Oldest first. A finished slice keeps only the last posterior of each tile."""
    return service.sessions.posteriors(id, slice, after, limit)


@router.get("/sessions/{id}/posteriors/{posterior}", response_class=Response)
def read_posterior(
    id: str, posterior: Annotated[int, Path(ge=0, le=LARGEST_ID)], service: TheService
) -> Response:
    """The posterior's arrays, as an .npz file."""
    return Response(service.sessions.posterior_npz(id, posterior), media_type="application/x-npz")

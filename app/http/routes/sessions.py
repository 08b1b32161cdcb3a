"""Sessions: starting, steering and reading them."""

from typing import Annotated

from fastapi import Path, Query, Response

from app.http.access import INSTRUMENT, OPERATORS, VIEWERS, allow, guarded_router
from app.http.routes.common import (
    After,
    IdempotencyKey,
    Limit,
    Offset,
    SliceFilter,
    TheCaller,
    TheServices,
)
from dwellwise.wire.sessions import Event, PosteriorInfo, SessionInfo, SessionRequest, State

LARGEST_ID = 2**53  # of a posterior; past it, JavaScript's numbers have gaps

router = guarded_router(tags=["sessions"])


@router.post("/sessions", status_code=201)
@allow(OPERATORS)
def create_session(
    body: SessionRequest,
    services: TheServices,
    caller: TheCaller,
    idempotency_key: IdempotencyKey = None,
) -> SessionInfo:
    """Start an acquisition. `{}` runs `targeted` on the simulator and its synthetic tissue."""
    return services.sessions.info(services.supervisor.create(caller, body, idempotency_key))


@router.get("/sessions")
@allow(VIEWERS)
def list_sessions(
    services: TheServices, state: State | None = None, limit: Limit = 100, offset: Offset = 0
) -> list[SessionInfo]:
    """Newest first."""
    return services.sessions.page(state, limit, offset)


@router.get("/sessions/{id}")
@allow(VIEWERS | INSTRUMENT, "session")
def read_session(id: str, services: TheServices) -> SessionInfo:
    return services.sessions.info(id)


@router.post("/sessions/{id}/pause")
@allow(OPERATORS, "session")
def pause_session(id: str, services: TheServices) -> SessionInfo:
    return services.sessions.change_state(id, "paused", "paused on request")


@router.post("/sessions/{id}/resume")
@allow(OPERATORS, "session")
def resume_session(id: str, services: TheServices) -> SessionInfo:
    info = services.sessions.change_state(id, "running")
    services.supervisor.wake(id)
    return info


@router.post("/sessions/{id}/cancel")
@allow(OPERATORS, "session")
def cancel_session(id: str, services: TheServices) -> SessionInfo:
    """End the session for good. What it acquired stays readable."""
    return services.sessions.change_state(id, "cancelled", "cancelled on request")


@router.delete("/sessions/{id}", status_code=204)
@allow(OPERATORS, "session")
def delete_session(id: str, services: TheServices) -> None:
    """Erase a session that has ended, with its pixels."""
    services.sessions.delete(id)


@router.get("/sessions/{id}/events")
@allow(VIEWERS, "session")
def list_events(
    id: str, services: TheServices, after: After = 0, limit: Limit = 100
) -> list[Event]:
    """Warnings and changes of state, oldest first."""
    return services.sessions.events(id, after, limit)


@router.get("/sessions/{id}/posteriors")
@allow(VIEWERS, "session")
def list_posteriors(
    id: str,
    services: TheServices,
    slice: SliceFilter = None,
    after: Annotated[int, Query(ge=0, le=LARGEST_ID)] = 0,
    limit: Limit = 100,
) -> list[PosteriorInfo]:
    """Oldest first. A finished slice keeps only the last posterior of each sector."""
    return services.sessions.posteriors(id, slice, after, limit)


@router.get("/sessions/{id}/posteriors/{posterior}", response_class=Response)
@allow(VIEWERS, "session")
def read_posterior(
    id: str, posterior: Annotated[int, Path(ge=0, le=LARGEST_ID)], services: TheServices
) -> Response:
    """The posterior's arrays, as an .npz file."""
    return Response(services.sessions.posterior_npz(id, posterior), media_type="application/x-npz")

"""From a new sample to a reviewed run."""

from typing import Annotated

from fastapi import Query

from app.http.access import OPERATORS, VIEWERS, allow, guarded_router
from app.http.routes.common import LARGEST_INTEGER, Limit, Number, Offset, TheCaller, TheServices
from app.http.routes.slices import Until
from dwellwise.wire.sessions import Change, State
from dwellwise.wire.specimens import SpecimenInfo
from dwellwise.wire.workflow import (
    AuditPage,
    AuditTile,
    ChangeRequest,
    IntervalCurves,
    MarkRequest,
    Overview,
    ReferenceRequest,
    SortKey,
)
from services.results.curves import interval_curves
from services.results.references import specimen_from
from services.sessions.overview import overview

router = guarded_router(tags=["workflow"])


@router.get("/overview")
@allow(VIEWERS)
def read_overview(
    services: TheServices,
    q: Annotated[str, Query(max_length=200, pattern=r"^[^\x00]*$")] = "",
    state: State | None = None,
    sort: SortKey = "created_at",
    descending: bool = True,
    limit: Limit = 100,
    offset: Offset = 0,
) -> Overview:
    """Sessions of any kind whose name, policy, scorer, instrument or id holds each word of `q`."""
    return overview(services.store, services.sessions, q, state, sort, descending, limit, offset)


@router.post("/sessions/{id}/specimen", status_code=201)
@allow(OPERATORS, "session")
def make_specimen(
    id: str, services: TheServices, caller: TheCaller, body: ReferenceRequest | None = None
) -> SpecimenInfo:
    """Copy finished full-dose slices into a new specimen."""
    return specimen_from(services.store, services.specimens, caller, id, body or ReferenceRequest())


@router.post("/sessions/{id}/changes", status_code=201)
@allow(OPERATORS, "session")
def change_session(id: str, body: ChangeRequest, services: TheServices) -> Change:
    """Use another scorer, or other `always` regions, from the next slice on."""
    return services.steering.change(id, body)


@router.get("/sessions/{id}/changes")
@allow(VIEWERS, "session")
def list_changes(id: str, services: TheServices) -> list[Change]:
    """Oldest first. The last one that has reached its slice is in force."""
    return services.sessions.info(id).changes


@router.get("/sessions/{id}/audit")
@allow(VIEWERS, "session")
def list_audit_tiles(
    id: str, services: TheServices, start: Offset = 0, slices: Limit = 100
) -> AuditPage:
    """The audit's tiles on the finished ones of `slices` slices, from slice `start` on."""
    return services.review.page(id, start, slices)


@router.put("/sessions/{id}/audit/{slice}/{number}")
@allow(OPERATORS, "session")
def mark_audit_tile(
    id: str, slice: Number, number: Number, body: MarkRequest, services: TheServices
) -> AuditTile:
    """Give a verdict, which makes the tile's pixels a training label."""
    return services.review.mark(id, slice, number, body)


@router.delete("/sessions/{id}/audit/{slice}/{number}", status_code=204)
@allow(OPERATORS, "session")
def unmark_audit_tile(id: str, slice: Number, number: Number, services: TheServices) -> None:
    services.review.unmark(id, slice, number)


@router.get("/sessions/{id}/interval/{slice}")
@allow(VIEWERS, "session")
def read_interval_curves(
    id: str,
    slice: Number,
    services: TheServices,
    tile: Annotated[Offset, Query(description="The frame's sector, in reading order")] = 0,
    strip: Annotated[int | None, Query(ge=0, le=LARGEST_INTEGER)] = None,
    until: Until = None,
) -> IntervalCurves:
    """The entropy and gain of each question, and a strip's triangle: by default the last asked."""
    return interval_curves(services.store, services.setup, id, slice, tile, strip, until)

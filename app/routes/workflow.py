"""From a new sample to a reviewed run."""

from typing import Annotated

from fastapi import APIRouter, Query

from app.routes import labelling
from app.routes.common import LARGEST_INTEGER, Limit, Number, Offset, TheCaller, TheService
from app.routes.slices import Until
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
from services.workflow.curves import interval_curves
from services.workflow.overview import overview
from services.workflow.references import specimen_from

router = APIRouter(tags=["workflow"])
router.include_router(labelling.router)


@router.get("/overview")
def read_overview(
    service: TheService,
    q: Annotated[str, Query(max_length=200, pattern=r"^[^\x00]*$")] = "",
    state: State | None = None,
    sort: SortKey = "created_at",
    descending: bool = True,
    limit: Limit = 100,
    offset: Offset = 0,
) -> Overview:
    """Sessions of any kind whose name, policy, scorer, instrument or id holds each word of `q`."""
    return overview(service.store, q, state, sort, descending, limit, offset)


@router.post("/sessions/{id}/specimen", status_code=201)
def make_specimen(
    id: str, service: TheService, caller: TheCaller, body: ReferenceRequest | None = None
) -> SpecimenInfo:
    """Copy finished full-dose slices into a new specimen."""
    return specimen_from(service.store, service.specimens, caller, id, body or ReferenceRequest())


@router.post("/sessions/{id}/changes", status_code=201)
def change_session(id: str, body: ChangeRequest, service: TheService) -> Change:
    """Use another scorer, or other `always` regions, from the next slice on."""
    return service.steering.change(id, body)


@router.get("/sessions/{id}/changes")
def list_changes(id: str, service: TheService) -> list[Change]:
    """Oldest first. The last one that has reached its slice is in force."""
    return service.sessions.info(id).changes


@router.get("/sessions/{id}/audit")
def list_audit_tiles(
    id: str, service: TheService, start: Offset = 0, slices: Limit = 100
) -> AuditPage:
    """The audit's tiles on the finished ones of `slices` slices, from slice `start` on."""
    return service.review.page(id, start, slices)


@router.put("/sessions/{id}/audit/{slice}/{number}")
def mark_audit_tile(
    id: str, slice: Number, number: Number, body: MarkRequest, service: TheService
) -> AuditTile:
    """Give a verdict, which makes the tile's pixels a training label."""
    return service.review.mark(id, slice, number, body)


@router.delete("/sessions/{id}/audit/{slice}/{number}", status_code=204)
def unmark_audit_tile(id: str, slice: Number, number: Number, service: TheService) -> None:
    service.review.unmark(id, slice, number)


@router.get("/sessions/{id}/interval/{slice}")
def read_interval_curves(
    id: str,
    slice: Number,
    service: TheService,
    tile: Offset = 0,
    strip: Annotated[int | None, Query(ge=0, le=LARGEST_INTEGER)] = None,
    until: Until = None,
) -> IntervalCurves:
    """The entropy and gain of each question, and a strip's triangle: by default the last asked."""
    return interval_curves(service.store, service.setup, id, slice, tile, strip, until)

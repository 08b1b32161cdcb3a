"""The operator's routes: changes to a run, and the instruments that bridges connect."""

from typing import Annotated

from fastapi import APIRouter, Path

from app.routes.common import Limit, Number, Offset, TheService
from dwellwise.wire.instruments import INSTRUMENT_NAME, Capabilities, InstrumentInfo
from dwellwise.wire.sessions import Extension, NewDamageLimit, SessionInfo

router = APIRouter(tags=["operating"])

InstrumentName = Annotated[str, Path(pattern=INSTRUMENT_NAME)]


@router.post("/sessions/{id}/extend")
def extend_session(id: str, body: Extension, service: TheService) -> SessionInfo:
    """Raise the total number of slices of a session that has not ended."""
    service.console.extend(id, body.slices)
    return service.sessions.info(id)


@router.post("/sessions/{id}/finish")
def finish_session(id: str, service: TheService) -> SessionInfo:
    """Complete the slice under the beam, and cut no other."""
    service.console.finish(id)
    return service.sessions.info(id)


@router.put("/sessions/{id}/damage-limit")
def set_damage_limit(id: str, body: NewDamageLimit, service: TheService) -> SessionInfo:
    service.console.set_damage_limit(id, body.scans)
    return service.sessions.info(id)


@router.post("/sessions/{id}/confirm-cut")
def confirm_cut(id: str, service: TheService) -> SessionInfo:
    """Vouch that the doubtful cut is now complete, and resume."""
    service.console.confirm_cut(id)
    service.supervisor.wake(id)
    return service.sessions.info(id)


@router.post("/sessions/{id}/questions/{question}/accept")
def accept_answer(id: str, question: Number, service: TheService) -> SessionInfo:
    """Use a frame that the checks rejected after all, and resume."""
    service.console.accept(id, question)
    service.supervisor.wake(id)
    return service.sessions.info(id)


@router.put("/instruments/{name}", status_code=204)
def announce_instrument(name: InstrumentName, body: Capabilities, service: TheService) -> None:
    """What a bridge sends when it starts. Sessions that exist keep the limits they began with."""
    service.roster.announce(name, body)


@router.get("/instruments")
def list_instruments(
    service: TheService, limit: Limit = 100, offset: Offset = 0
) -> list[InstrumentInfo]:
    return service.roster.page(limit, offset)


@router.get("/instruments/{name}")
def read_instrument(name: InstrumentName, service: TheService) -> InstrumentInfo:
    return service.roster.info(name)

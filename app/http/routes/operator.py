"""The operator's routes: changes to a run, and the instruments that bridges connect."""

from typing import Annotated

from fastapi import Path

from app.http.access import ADMINS, INSTRUMENT, OPERATORS, VIEWERS, allow, guarded_router
from app.http.routes.common import Limit, Number, Offset, TheServices
from dwellwise.wire.instruments import INSTRUMENT_NAME, Announcement, InstrumentInfo
from dwellwise.wire.sessions import Extension, NewDamageLimit, SessionInfo

router = guarded_router(tags=["operating"])

InstrumentName = Annotated[str, Path(pattern=INSTRUMENT_NAME)]


@router.post("/sessions/{id}/extend")
@allow(OPERATORS, "session")
def extend_session(id: str, body: Extension, services: TheServices) -> SessionInfo:
    """Raise the total number of slices of a session that has not ended."""
    services.controls.extend(id, body.slices)
    return services.sessions.info(id)


@router.post("/sessions/{id}/finish")
@allow(OPERATORS, "session")
def finish_session(id: str, services: TheServices) -> SessionInfo:
    """Complete the slice under the beam, and cut no other."""
    services.controls.finish(id)
    return services.sessions.info(id)


@router.put("/sessions/{id}/damage-limit")
@allow(OPERATORS, "session")
def set_damage_limit(id: str, body: NewDamageLimit, services: TheServices) -> SessionInfo:
    services.controls.set_damage_limit(id, body.scans)
    return services.sessions.info(id)


@router.post("/sessions/{id}/confirm-cut")
@allow(OPERATORS, "session")
def confirm_cut(id: str, services: TheServices) -> SessionInfo:
    """Vouch that the doubtful cut is now complete, and resume."""
    services.controls.confirm_cut(id)
    services.supervisor.wake(id)
    return services.sessions.info(id)


@router.post("/sessions/{id}/hand-over")
@allow(OPERATORS, "session")
def hand_over_session(id: str, services: TheServices) -> SessionInfo:
    """Let another claimant drive a paused session on an `external` instrument."""
    services.controls.hand_over(id)
    return services.sessions.info(id)


@router.post("/sessions/{id}/questions/{question}/accept")
@allow(OPERATORS, "session")
def accept_answer(id: str, question: Number, services: TheServices) -> SessionInfo:
    """Use a frame that the checks rejected after all, and resume."""
    services.controls.accept(id, question)
    services.supervisor.wake(id)
    return services.sessions.info(id)


@router.put("/instruments/{name}", status_code=204)
@allow(ADMINS | INSTRUMENT, "instrument")
def announce_instrument(name: InstrumentName, body: Announcement, services: TheServices) -> None:
    """What a bridge sends when it starts. Sessions that exist keep the limits they began with."""
    services.instruments.announce(name, body)


@router.get("/instruments")
@allow(VIEWERS)
def list_instruments(
    services: TheServices, limit: Limit = 100, offset: Offset = 0
) -> list[InstrumentInfo]:
    return services.instruments.page(limit, offset)


@router.get("/instruments/{name}")
@allow(VIEWERS | INSTRUMENT, "instrument")
def read_instrument(name: InstrumentName, services: TheServices) -> InstrumentInfo:
    return services.instruments.info(name)

"""Localisations. They are sessions too: `/sessions` lists, pauses, cancels and deletes them."""

from typing import Annotated

from fastapi import APIRouter, Depends

from app.routes.common import After, IdempotencyKey, Limit, Number, TheCaller, TheService
from dwellwise.wire.localisations import (
    Gains,
    LocalisationInfo,
    LocalisationRequest,
    ScalarAnswer,
    ScalarQuestion,
    Sensor,
)
from services.localisation import sensors
from services.localisation.ledger import Localisations

router = APIRouter(prefix="/localisations", tags=["localisations"])


async def _localisations(service: TheService) -> Localisations:
    return Localisations(service.store, service.sessions)


TheLocalisations = Annotated[Localisations, Depends(_localisations)]


@router.post("", status_code=201)
def create_localisation(
    body: LocalisationRequest,
    localisations: TheLocalisations,
    caller: TheCaller,
    idempotency_key: IdempotencyKey = None,
) -> LocalisationInfo:
    """Start looking for an interval. The reply holds the first question."""
    return localisations.create(caller, body, idempotency_key)


@router.post("/gains")
def compute_gains(body: Sensor) -> Gains:
    """φ(u, k), G(u, k), u* and the capacity of each question type. Nothing is stored."""
    return sensors.gains(body)


@router.get("/{id}")
def read_localisation(id: str, localisations: TheLocalisations) -> LocalisationInfo:
    return localisations.info(id)


@router.put("/{id}/questions/{question}/answer")
def answer_scalar_question(
    id: str, question: Number, body: ScalarAnswer, localisations: TheLocalisations
) -> LocalisationInfo:
    """The answer is on disk by the time of the reply, which holds the next question."""
    return localisations.answer(id, question, body.y)


@router.get("/{id}/gains")
def localisation_gains(id: str, localisations: TheLocalisations) -> Gains:
    return sensors.gains(localisations.settings(id))


@router.get("/{id}/history")
def localisation_history(
    id: str, localisations: TheLocalisations, after: After = 0, limit: Limit = 100
) -> list[ScalarQuestion]:
    """Every question issued, with its answer, oldest first."""
    return localisations.history(id, after, limit)

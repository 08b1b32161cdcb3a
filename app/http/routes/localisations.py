"""Localisations. They are sessions too: `/sessions` lists, pauses, cancels and deletes them."""

from app.http.access import OPERATORS, VIEWERS, allow, guarded_router
from app.http.routes.common import After, IdempotencyKey, Limit, Number, TheCaller, TheServices
from dwellwise.wire.localisations import (
    Gains,
    LocalisationInfo,
    LocalisationRequest,
    ScalarAnswer,
    ScalarQuestion,
    Sensor,
)
from services.localisation import sensors

router = guarded_router(prefix="/localisations", tags=["localisations"])


@router.post("", status_code=201)
@allow(OPERATORS)
def create_localisation(
    body: LocalisationRequest,
    services: TheServices,
    caller: TheCaller,
    idempotency_key: IdempotencyKey = None,
) -> LocalisationInfo:
    """Start looking for an interval. The reply holds the first question."""
    return services.localisations.create(caller, body, idempotency_key)


@router.post("/gains")
@allow(VIEWERS, recorded="never")
def compute_gains(body: Sensor) -> Gains:
    """φ(u, k), G(u, k), u* and the capacity of each question type. Nothing is stored."""
    return sensors.gains(body)


@router.get("/{id}")
@allow(VIEWERS, "session", is_exchange=True)
def read_localisation(id: str, services: TheServices) -> LocalisationInfo:
    return services.localisations.info(id)


@router.put("/{id}/questions/{question}/answer")
@allow(OPERATORS, "session", is_exchange=True)
def answer_scalar_question(
    id: str, question: Number, body: ScalarAnswer, services: TheServices
) -> LocalisationInfo:
    """The answer is on disk by the time of the reply, which holds the next question."""
    return services.localisations.answer(id, question, body.y)


@router.get("/{id}/gains")
@allow(VIEWERS, "session")
def localisation_gains(id: str, services: TheServices) -> Gains:
    return sensors.gains(services.localisations.settings(id))


@router.get("/{id}/history")
@allow(VIEWERS, "session")
def localisation_history(
    id: str, services: TheServices, after: After = 0, limit: Limit = 100
) -> list[ScalarQuestion]:
    """Every question issued, with its answer, oldest first."""
    return services.localisations.history(id, after, limit)

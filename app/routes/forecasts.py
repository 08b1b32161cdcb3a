"""Forecasts."""

from fastapi import APIRouter

from app.routes.common import TheService
from dwellwise.wire.forecasts import Forecast
from dwellwise.wire.sessions import SessionRequest
from services.forecast import forecast

router = APIRouter(tags=["forecasts"])


@router.post("/forecasts")
def forecast_session(body: SessionRequest, service: TheService) -> Forecast:
    """What a session with this body is expected to take. Nothing is scanned."""
    settings, scorer_id = service.setup.resolve(body)
    return forecast(settings, service.setup.scorer(settings, scorer_id))

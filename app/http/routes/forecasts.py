"""Forecasts."""

from app.http.access import VIEWERS, allow, guarded_router
from app.http.routes.common import TheServices
from dwellwise.wire.forecasts import Forecast
from dwellwise.wire.sessions import SessionRequest
from services.numerics.forecast import forecast

router = guarded_router(tags=["forecasts"])


@router.post("/forecasts")
@allow(VIEWERS, recorded="never")
def forecast_session(body: SessionRequest, services: TheServices) -> Forecast:
    """What a session with this body is expected to take. Nothing is scanned."""
    settings, scorer_id = services.setup.resolve(body)
    return forecast(settings, services.setup.scorer(settings, scorer_id))

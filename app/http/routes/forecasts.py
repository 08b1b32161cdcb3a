"""Forecasts."""

from anyio import CapacityLimiter, to_thread
from anyio.lowlevel import RunVar

from app.http.access import VIEWERS, allow, guarded_router
from app.http.routes.common import TheServices
from dwellwise.wire.forecasts import Forecast, ForecastRequest

router = guarded_router(tags=["forecasts"])

# A rehearsal needs the cores that running sessions do, so forecasts take turns.
_TURNS = RunVar[CapacityLimiter]("forecasts")


@router.post("/forecasts")
@allow(VIEWERS, recorded="never")
async def forecast_session(body: ForecastRequest, services: TheServices) -> Forecast:
    """What a session with this body is expected to take. Nothing is scanned."""
    if (turns := _TURNS.get(None)) is None:
        _TURNS.set(turns := CapacityLimiter(1))
    return await to_thread.run_sync(services.forecaster.forecast, body, limiter=turns)

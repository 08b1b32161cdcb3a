"""Forecasts."""

from anyio import CapacityLimiter, to_thread
from anyio.lowlevel import RunVar
from fastapi import HTTPException, Request

from app.http.access import VIEWERS, allow, guarded_router
from app.http.routes.common import TheServices
from dwellwise.wire.forecasts import Forecast, ForecastRequest

router = guarded_router(tags=["forecasts"])

# A rehearsal needs the cores that running sessions do, so forecasts take turns.
_TURNS = RunVar[CapacityLimiter]("forecasts")


@router.post("/forecasts")
@allow(VIEWERS, recorded="never")
async def forecast_session(
    body: ForecastRequest, request: Request, services: TheServices
) -> Forecast:
    """What a session with this body is expected to take. Nothing is scanned."""
    if (turns := _TURNS.get(None)) is None:
        _TURNS.set(turns := CapacityLimiter(1))
    async with turns:
        if await request.is_disconnected():  # as the dashboard does when its form changes
            raise HTTPException(408, "the caller left before the forecast's turn came")
        return await to_thread.run_sync(services.forecaster.forecast, body)

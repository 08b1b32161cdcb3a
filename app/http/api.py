"""The HTTP application."""

import asyncio
from importlib.metadata import version

from fastapi import Depends, FastAPI
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline

from app.http import problems
from app.http.access import GuardedRoute, Permissions
from app.http.gate import Gate
from app.http.limits import DECODED_AT_ONCE, BodyLimit, read_limits
from app.http.live import Live
from app.http.page import add_dashboard
from app.http.readiness import Readiness
from app.http.recorder import Recorder
from app.http.routes import (
    access,
    clean,
    designs,
    downloads,
    forecasts,
    jobs,
    kspace,
    labelling,
    localisations,
    operations,
    operator,
    pictures,
    questions,
    scorers,
    segmentation,
    sessions,
    sign_in,
    slices,
    specimens,
    workflow,
)
from app.wiring import Services
from dwellwise.wire.base import Problem
from services.platform.access.keyring import Keyring

ROUTERS = (
    questions.router,
    sessions.router,
    operator.router,
    localisations.router,
    designs.router,
    kspace.router,
    clean.router,
    segmentation.router,
    labelling.router,
    workflow.router,
    slices.router,
    specimens.router,
    scorers.router,
    jobs.router,
    forecasts.router,
    pictures.router,
    downloads.router,
    sign_in.router,
    access.router,
    operations.router,
)


def create_app(services: Services, admin_key: str) -> FastAPI:
    keyring, limits = Keyring(services.store, admin_key), read_limits()
    services.sessions.most_open = limits.open_sessions
    app = FastAPIOffline(
        title="dwellwise",
        version=version("dwellwise-server"),
        redoc_url=None,  # ReDoc fetches a logo from the internet
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.state.services, app.state.keyring = services, keyring
    app.state.live, app.state.permissions = Live(services), Permissions(services.store, limits)
    app.state.readiness = Readiness(services.store)
    app.state.decoding = asyncio.Semaphore(DECODED_AT_ONCE)
    # A request meets the last of these first.
    app.add_middleware(Recorder, store=services.store)
    app.add_middleware(BodyLimit)
    app.add_middleware(Gate, keyring=keyring)
    problems.add_handlers(app)
    refusal = {problems.MEDIA_TYPE: {"schema": Problem.model_json_schema()}}
    for router in ROUTERS:
        assert router.route_class is GuardedRoute
        app.include_router(
            router,
            prefix="/v1",
            dependencies=[Depends(HTTPBearer(auto_error=False))],  # documents what `Gate` enforces
            responses={
                "4XX": {"description": "Refused", "content": refusal},
                "5XX": {"description": "The storage is full or away", "content": refusal},
            },
        )
    app.include_router(downloads.keyless)
    app.include_router(operations.keyless)
    add_dashboard(app)

    @app.get("/healthz", tags=["operations"])
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    return app

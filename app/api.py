"""The HTTP application."""

import asyncio
from importlib.metadata import version

from fastapi import Depends, FastAPI
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline

from app import problems
from app.gate import Gate
from app.limits import DECODED_AT_ONCE, BodyLimit, read_limits
from app.live import Live
from app.page import add_dashboard
from app.readiness import Readiness
from app.recorder import Recorder
from app.routes import (
    access,
    clean,
    downloads,
    forecasts,
    jobs,
    kspace,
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
from dwellwise.wire.base import Problem
from services.access.keyring import Keyring
from services.pictures.studio import Studio
from services.report.downloads import Downloads
from services.service import Service

ROUTERS = (
    questions.router,
    sessions.router,
    operator.router,
    localisations.router,
    kspace.router,
    clean.router,
    segmentation.router,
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


def create_app(service: Service, admin_key: str) -> FastAPI:
    keyring, limits = Keyring(service.store, admin_key), read_limits()
    service.sessions.most_open = limits.open_sessions
    app = FastAPIOffline(
        title="dwellwise",
        version=version("dwellwise-server"),
        redoc_url=None,  # ReDoc fetches a logo from the internet
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.state.service, app.state.keyring = service, keyring
    app.state.live, app.state.studio = Live(service), Studio(service)
    app.state.downloads = Downloads(service)
    app.state.readiness = Readiness(service.store)
    app.state.decoding = asyncio.Semaphore(DECODED_AT_ONCE)
    # A request meets the last of these first.
    app.add_middleware(Recorder, store=service.store)
    app.add_middleware(BodyLimit)
    app.add_middleware(Gate, store=service.store, keyring=keyring, limits=limits)
    problems.add_handlers(app)
    refusal = {problems.MEDIA_TYPE: {"schema": Problem.model_json_schema()}}
    for router in ROUTERS:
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

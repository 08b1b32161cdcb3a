"""The HTTP application."""

from importlib.metadata import version

from fastapi import Depends, FastAPI
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline

from app import problems
from app.gate import Gate
from app.routes import (
    forecasts,
    localisations,
    operator,
    questions,
    scorers,
    sessions,
    slices,
    specimens,
)
from dwellwise.wire.base import Problem
from services.service import Service

ROUTERS = (
    questions.router,
    sessions.router,
    operator.router,
    localisations.router,
    slices.router,
    specimens.router,
    scorers.router,
    forecasts.router,
)


def create_app(service: Service, key: str) -> FastAPI:
    app = FastAPIOffline(
        title="dwellwise",
        version=version("dwellwise-server"),
        redoc_url=None,  # ReDoc fetches a logo from the internet
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.state.service = service
    app.add_middleware(Gate, key=key)
    problems.add_handlers(app)
    refusal = {problems.MEDIA_TYPE: {"schema": Problem.model_json_schema()}}
    for router in ROUTERS:
        app.include_router(
            router,
            prefix="/v1",
            dependencies=[Depends(HTTPBearer(auto_error=False))],  # documents what `Gate` enforces
            responses={"4XX": {"description": "Refused", "content": refusal}},
        )

    @app.get("/healthz", tags=["operations"])
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    return app

"""What a viewer needs: live updates, and PNG pictures of any window at any zoom."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import Depends, Header, Query, Request, Response
from fastapi.sse import EventSourceResponse, ServerSentEvent

from app.http.access import VIEWERS, allow, guarded_router
from app.http.live import Live
from app.http.routes.clean import marking
from app.http.routes.common import LARGEST_INTEGER, Number, TheServices
from services.results.pictures.drawing import (
    Levels,
    PredictionView,
    SessionLayer,
    SliceView,
    View,
)
from services.results.pictures.outlines import Outline, outlines
from services.sessions.status import Update, status_of

router = guarded_router(tags=["pictures"])


async def _live(request: Request) -> Live:
    return request.app.state.live


TheLive = Annotated[Live, Depends(_live)]


class PngResponse(Response):
    media_type = "image/png"


@router.get("/sessions/{id}/status")
@allow(VIEWERS, "session")
def read_status(id: str, services: TheServices) -> Update:
    """What `live` would send now, without the events."""
    return status_of(services.store, services.sessions, id)


@router.get(
    "/sessions/{id}/live",
    response_class=EventSourceResponse,
    dependencies=[Depends(read_status)],  # a refusal must come before the stream's first byte
)
@allow(VIEWERS, "session")
async def watch_session(
    id: str, live: TheLive, last_event_id: Annotated[int, Header(ge=0, le=LARGEST_INTEGER)] = 0
) -> AsyncIterator[ServerSentEvent]:
    """Server-sent events: a `status` whenever it changes, with the events since the last one."""
    async for cursor, update in live.updates(id, last_event_id):
        yield ServerSentEvent(id=str(cursor), raw_data=update.model_dump_json())


@router.get("/sessions/{id}/pictures/{n}/{layer}.png", response_class=PngResponse)
@allow(VIEWERS, "session")
async def draw_slice(
    id: str,
    n: Number,
    layer: SessionLayer,
    view: Annotated[SliceView, Query()],
    live: TheLive,
    services: TheServices,
) -> PngResponse:
    """The image in grey, the dose in magma (log, 1 to full dose) or the posterior in viridis.

    `doubt` is clear over familiar tissue, and has one colour for each other value of that layer.
    `clean` is the reconstruction in grey, and `clean_sd` its standard deviation in viridis, from 0
    to a quarter of the range between black and white.
    """
    picture = await live.draw(lambda: services.pictures.slice_png(id, n, layer, view))
    return PngResponse(picture, headers=marking(layer))


@router.get("/sessions/{id}/pictures/{n}/levels")
@allow(VIEWERS, "session")
async def read_slice_levels(id: str, n: Number, live: TheLive, services: TheServices) -> Levels:
    return await live.draw(lambda: services.pictures.slice_levels(id, n))


@router.get("/sessions/{id}/pictures/{n}/questions")
@allow(VIEWERS, "session")
def outline_questions(id: str, n: Number, services: TheServices) -> list[Outline]:
    return outlines(services.store, id, n)


@router.get("/specimens/{id}/pictures/{n}/image.png", response_class=PngResponse)
@allow(VIEWERS, "specimen")
async def draw_specimen(
    id: str, n: Number, view: Annotated[View, Query()], live: TheLive, services: TheServices
) -> PngResponse:
    return PngResponse(await live.draw(lambda: services.pictures.specimen_png(id, n, view)))


@router.get("/specimens/{id}/pictures/{n}/prediction.png", response_class=PngResponse)
@allow(VIEWERS, "specimen")
def draw_prediction(
    id: str, n: Number, view: Annotated[PredictionView, Query()], services: TheServices
) -> PngResponse:
    """Yellow: a tint that follows the probability of a target, and a line where it is a half."""
    # It takes no turn at drawing, as a scorer's first reading would hold up every other viewer.
    return PngResponse(services.pictures.prediction_png(id, n, view))


@router.get("/specimens/{id}/pictures/{n}/levels")
@allow(VIEWERS, "specimen")
async def read_specimen_levels(id: str, n: Number, live: TheLive, services: TheServices) -> Levels:
    return await live.draw(lambda: services.pictures.specimen_levels(id, n))

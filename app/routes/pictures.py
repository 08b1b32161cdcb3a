"""What a viewer needs: live updates, and PNG pictures of any window at any zoom."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Query, Request, Response
from fastapi.responses import StreamingResponse

from app.live import Live
from app.routes.clean import marking
from app.routes.common import LARGEST_INTEGER, Number, TheService
from services.pictures.pulse import Outline, Update, outlines, pulse
from services.pictures.studio import Levels, PredictionView, SessionLayer, SliceView, Studio, View

router = APIRouter(tags=["pictures"])


async def _live(request: Request) -> Live:
    return request.app.state.live


async def _studio(request: Request) -> Studio:
    return request.app.state.studio


TheLive = Annotated[Live, Depends(_live)]
TheStudio = Annotated[Studio, Depends(_studio)]


class PngResponse(Response):
    media_type = "image/png"


class EventStream(StreamingResponse):
    media_type = "text/event-stream"


_EVENT = {"type": "object", "properties": {"id": {"type": "string"}, "data": {"type": "string"}}}
EVENTS: dict[int | str, Any] = {200: {"content": {EventStream.media_type: {"schema": _EVENT}}}}


@router.get("/sessions/{id}/status")
def read_status(id: str, service: TheService) -> Update:
    """What `live` would send now, without the events."""
    return pulse(service.store, id)


@router.get("/sessions/{id}/live", response_class=EventStream, responses=EVENTS)
def watch_session(
    id: str,
    service: TheService,
    live: TheLive,
    last_event_id: Annotated[int, Header(ge=0, le=LARGEST_INTEGER)] = 0,
) -> EventStream:
    """Server-sent events: a `status` whenever it changes, with the events since the last one."""
    pulse(service.store, id)  # a refusal must come before the stream's first byte
    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return EventStream(live.stream(id, last_event_id), headers=headers)


@router.get("/sessions/{id}/pictures/{n}/{layer}.png", response_class=PngResponse)
async def draw_slice(
    id: str,
    n: Number,
    layer: SessionLayer,
    view: Annotated[SliceView, Query()],
    live: TheLive,
    studio: TheStudio,
) -> PngResponse:
    """The image in grey, the dose in magma (log, 1 to full dose) or the posterior in viridis.

    `clean` is the reconstruction in grey, and `clean_sd` its standard deviation in viridis, from 0
    to a quarter of the range between black and white.
    """
    picture = await live.draw(lambda: studio.slice_png(id, n, layer, view))
    return PngResponse(picture, headers=marking(layer))


@router.get("/sessions/{id}/pictures/{n}/levels")
async def read_slice_levels(id: str, n: Number, live: TheLive, studio: TheStudio) -> Levels:
    return await live.draw(lambda: studio.slice_levels(id, n))


@router.get("/sessions/{id}/pictures/{n}/questions")
def outline_questions(id: str, n: Number, service: TheService) -> list[Outline]:
    return outlines(service.store, id, n)


@router.get("/specimens/{id}/pictures/{n}/image.png", response_class=PngResponse)
async def draw_specimen(
    id: str, n: Number, view: Annotated[View, Query()], live: TheLive, studio: TheStudio
) -> PngResponse:
    return PngResponse(await live.draw(lambda: studio.specimen_png(id, n, view)))


@router.get("/specimens/{id}/pictures/{n}/prediction.png", response_class=PngResponse)
def draw_prediction(
    id: str, n: Number, view: Annotated[PredictionView, Query()], studio: TheStudio
) -> PngResponse:
    """Yellow: a tint that follows the probability of a target, and a line where it is a half."""
    # It takes no turn at drawing, as a scorer's first reading would hold up every other viewer.
    return PngResponse(studio.prediction_png(id, n, view))


@router.get("/specimens/{id}/pictures/{n}/levels")
async def read_specimen_levels(id: str, n: Number, live: TheLive, studio: TheStudio) -> Levels:
    return await live.draw(lambda: studio.specimen_levels(id, n))

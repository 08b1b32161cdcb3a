"""The instrument's routes: questions out, answers in."""

import asyncio
from contextlib import suppress
from typing import Annotated

from fastapi import Query, Request, Response
from starlette.concurrency import run_in_threadpool

from app.http.access import INSTRUMENT, OPERATORS, VIEWERS, allow, guarded_router
from app.http.routes.common import (
    LARGEST_INTEGER,
    TAKES_NPY,
    After,
    Limit,
    NpyResponse,
    Number,
    SliceFilter,
    TheServices,
    read_array_body,
)
from dwellwise.wire.sessions import ENDED, Batch, Claim, CutReport, Failure, QuestionRecord, Timing
from services.core.geometry import Rect
from services.platform import meters

LOOK_AGAIN_S = 2  # in case another replica's signal got lost

Later = Annotated[
    int | None, Query(ge=0, le=LARGEST_INTEGER, description="List only questions with a higher id")
]
Seconds = Annotated[float | None, Query(ge=0, le=1e7, description="By the instrument's clock")]

router = guarded_router(prefix="/sessions/{id}", tags=["questions"])


@router.get("/questions")
@allow(VIEWERS | INSTRUMENT, "session", is_exchange=True)
async def open_questions(
    id: str,
    services: TheServices,
    wait: Annotated[float, Query(ge=0, le=300)] = 0,
    after: Later = None,
    until_cut: Annotated[bool, Query(description="Stop waiting once a cut is due")] = False,
) -> Batch:
    """The unanswered questions, after waiting up to `wait` seconds for there to be any."""
    loop, news = asyncio.get_running_loop(), asyncio.Event()
    began, is_our_wait = loop.time(), True
    deadline = began + wait
    with services.signals.listening(id, lambda: loop.call_soon_threadsafe(news.set)):
        while True:
            news.clear()
            batch = await run_in_threadpool(services.exchange.batch, id, after or 0)
            is_our_wait &= batch.state == "running" and not batch.reason
            is_over = loop.time() >= deadline or services.signals.closed.is_set()
            is_over |= until_cut and batch.is_cut_due
            if batch.questions or batch.state in ENDED or is_over:
                if is_our_wait and after is None:
                    meters.INSTRUMENT_WAIT.observe(loop.time() - began)
                return batch
            with suppress(TimeoutError):
                async with asyncio.timeout_at(min(deadline, loop.time() + LOOK_AGAIN_S)):
                    await news.wait()


@router.put(
    "/questions/{question}/answer",
    status_code=204,
    openapi_extra=TAKES_NPY,
    responses={200: {"model": Batch, "description": "With `wait`: the next questions"}},
)
@allow(OPERATORS | INSTRUMENT, "session", is_exchange=True)
async def answer_question(
    id: str,
    question: Number,
    request: Request,
    services: TheServices,
    scan_s: Seconds = None,
    waited_s: Seconds = None,
    wait: Annotated[float | None, Query(ge=0, le=300)] = None,
) -> Response:
    """The rectangle's mean over `scans` passes, or under a mask its lit pixels alone.

    It is on disk by the time of the reply. `scan_s` is how long the scan took, and `waited_s` how
    long the instrument stood idle before it. With `wait`, the reply is that of `GET /questions`.
    """
    asked = services.exchange.just_listed(id, question)
    asked = asked or await run_in_threadpool(services.exchange.question, id, question)
    body = await read_array_body(request, Rect.of(asked).shape)
    timing = None if scan_s is None else Timing(scan_s=scan_s, waited_s=waited_s or 0)
    if await run_in_threadpool(services.exchange.answer, asked, body, timing):
        services.supervisor.wake(id)
    if wait is None:
        return Response(status_code=204)
    batch = await open_questions(id, services, wait)
    return Response(batch.model_dump_json(), media_type="application/json")


@router.put("/questions/{question}/claim", status_code=204)
@allow(OPERATORS | INSTRUMENT, "session", is_exchange=True)
def claim_question(id: str, question: Number, body: Claim, services: TheServices) -> None:
    """For an instrument that confirms: enter the exposure in the ledger, and only then fire."""
    services.handshake.claim(id, question, body)


@router.put("/questions/{question}/failure", status_code=204)
@allow(OPERATORS | INSTRUMENT, "session", is_exchange=True)
def report_failure(id: str, question: Number, body: Failure, services: TheServices) -> None:
    """For an instrument that confirms: no answer will come. The retry has a new id."""
    services.handshake.report_failure(id, question, body)


@router.put("/cuts/{slice}", status_code=204)
@allow(OPERATORS | INSTRUMENT, "session", is_exchange=True)
def report_cut(id: str, slice: Number, body: CutReport, services: TheServices) -> None:
    """For an instrument that confirms: the start or end of the cut that lays this slice bare."""
    services.handshake.report_cut(id, slice, body)


@router.get("/questions/{question}/answer", response_class=NpyResponse)
@allow(VIEWERS, "session")
def read_answer(id: str, question: Number, services: TheServices) -> NpyResponse:
    """The answer's values as they were received. Unlit pixels are not kept, and read 0."""
    return NpyResponse(services.exchange.stored_answer(id, question))


@router.get("/history")
@allow(VIEWERS, "session")
def question_history(
    id: str, services: TheServices, slice: SliceFilter = None, after: After = 0, limit: Limit = 100
) -> list[QuestionRecord]:
    """Every question issued, with its status and score, oldest first."""
    return services.exchange.history(id, slice, after, limit)

"""The instrument's routes: questions out, answers in."""

import asyncio
from contextlib import suppress
from typing import Annotated

from fastapi import Query, Request
from starlette.concurrency import run_in_threadpool

from app.http.access import INSTRUMENT, OPERATORS, VIEWERS, allow, guarded_router
from app.http.routes.common import (
    TAKES_NPY,
    After,
    Limit,
    NpyResponse,
    Number,
    SliceFilter,
    TheServices,
    read_array_body,
)
from dwellwise.wire.sessions import ENDED, Batch, Claim, CutReport, Failure, QuestionRecord
from services.core.geometry import Rect
from services.platform import meters

LOOK_AGAIN_S = 2  # in case another replica's signal got lost

router = guarded_router(prefix="/sessions/{id}", tags=["questions"])


@router.get("/questions")
@allow(VIEWERS | INSTRUMENT, "session", is_exchange=True)
async def open_questions(
    id: str, services: TheServices, wait: Annotated[float, Query(ge=0, le=300)] = 0
) -> Batch:
    """The unanswered questions, after waiting up to `wait` seconds for there to be any."""
    loop, news = asyncio.get_running_loop(), asyncio.Event()
    began, is_our_wait = loop.time(), True
    deadline = began + wait
    with services.signals.listening(id, lambda: loop.call_soon_threadsafe(news.set)):
        while True:
            news.clear()
            batch = await run_in_threadpool(services.exchange.batch, id)
            is_our_wait &= batch.state == "running" and not batch.reason
            is_over = loop.time() >= deadline or services.signals.closed.is_set()
            if batch.questions or batch.state in ENDED or is_over:
                if is_our_wait:
                    meters.INSTRUMENT_WAIT.observe(loop.time() - began)
                return batch
            with suppress(TimeoutError):
                async with asyncio.timeout_at(min(deadline, loop.time() + LOOK_AGAIN_S)):
                    await news.wait()


@router.put("/questions/{question}/answer", status_code=204, openapi_extra=TAKES_NPY)
@allow(OPERATORS | INSTRUMENT, "session", is_exchange=True)
async def answer_question(
    id: str, question: Number, request: Request, services: TheServices
) -> None:
    """The rectangle's mean over `scans` passes. It is on disk by the time of the reply."""
    asked = services.exchange.just_listed(id, question)
    asked = asked or await run_in_threadpool(services.exchange.question, id, question)
    body = await read_array_body(request, Rect.of(asked).shape)
    if await run_in_threadpool(services.exchange.answer, asked, body):
        services.supervisor.wake(id)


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
    """The answer, byte for byte as it was received."""
    return NpyResponse(services.exchange.stored_answer(id, question))


@router.get("/history")
@allow(VIEWERS, "session")
def question_history(
    id: str, services: TheServices, slice: SliceFilter = None, after: After = 0, limit: Limit = 100
) -> list[QuestionRecord]:
    """Every question issued, with its status and score, oldest first."""
    return services.exchange.history(id, slice, after, limit)

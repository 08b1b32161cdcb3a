"""The instrument's routes: questions out, answers in."""

import asyncio
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query, Request
from starlette.concurrency import run_in_threadpool

from app.routes.common import (
    TAKES_NPY,
    After,
    Limit,
    NpyResponse,
    Number,
    SliceFilter,
    TheService,
    read_array_body,
)
from dwellwise.wire.sessions import ENDED, Batch, Claim, CutReport, Failure, QuestionRecord
from services import meters
from services.geometry import Rect

LOOK_AGAIN_S = 2  # in case another replica's signal got lost

router = APIRouter(prefix="/sessions/{id}", tags=["questions"])


@router.get("/questions")
async def open_questions(
    id: str, service: TheService, wait: Annotated[float, Query(ge=0, le=300)] = 0
) -> Batch:
    """The unanswered questions, after waiting up to `wait` seconds for there to be any."""
    loop, news = asyncio.get_running_loop(), asyncio.Event()
    began, is_our_wait = loop.time(), True
    deadline = began + wait
    with service.signals.listening(id, lambda: loop.call_soon_threadsafe(news.set)):
        while True:
            news.clear()
            batch = await run_in_threadpool(service.exchange.batch, id)
            is_our_wait &= batch.state == "running" and not batch.reason
            is_over = loop.time() >= deadline or service.signals.closed.is_set()
            if batch.questions or batch.state in ENDED or is_over:
                if is_our_wait:
                    meters.INSTRUMENT_WAIT.observe(loop.time() - began)
                return batch
            with suppress(TimeoutError):
                async with asyncio.timeout_at(min(deadline, loop.time() + LOOK_AGAIN_S)):
                    await news.wait()


@router.put("/questions/{question}/answer", status_code=204, openapi_extra=TAKES_NPY)
async def answer_question(id: str, question: Number, request: Request, service: TheService) -> None:
    """The rectangle's mean over `scans` passes. It is on disk by the time of the reply."""
    asked = service.exchange.just_listed(id, question)
    asked = asked or await run_in_threadpool(service.exchange.question, id, question)
    body = await read_array_body(request, Rect.of(asked).shape)
    if await run_in_threadpool(service.exchange.answer, asked, body):
        service.supervisor.wake(id)


@router.put("/questions/{question}/claim", status_code=204)
def claim_question(id: str, question: Number, body: Claim, service: TheService) -> None:
    """For an instrument that confirms: enter the exposure in the ledger, and only then fire."""
    service.handshake.claim(id, question, body)


@router.put("/questions/{question}/failure", status_code=204)
def report_failure(id: str, question: Number, body: Failure, service: TheService) -> None:
    """For an instrument that confirms: no answer will come. The retry has a new id."""
    service.handshake.report_failure(id, question, body)


@router.put("/cuts/{slice}", status_code=204)
def report_cut(id: str, slice: Number, body: CutReport, service: TheService) -> None:
    """For an instrument that confirms: the start or end of the cut that lays this slice bare."""
    service.handshake.report_cut(id, slice, body)


@router.get("/questions/{question}/answer", response_class=NpyResponse)
def read_answer(id: str, question: Number, service: TheService) -> NpyResponse:
    """The answer, byte for byte as it was received."""
    return NpyResponse(service.exchange.stored_answer(id, question))


@router.get("/history")
def question_history(
    id: str, service: TheService, slice: SliceFilter = None, after: After = 0, limit: Limit = 100
) -> list[QuestionRecord]:
    """Every question issued, with its status and score, oldest first."""
    return service.exchange.history(id, slice, after, limit)

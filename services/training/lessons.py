"""Fixes what a training job learns from, at the moment when it is asked for."""

import numpy as np
from sqlalchemy import or_, select
from sqlalchemy.orm import undefer

from dwellwise.wire.scorers import ScorerRequest
from models.labels import LessonRow, MarkRow, PaintRow
from models.sessions import SessionRow
from models.specimens import PlaneRow
from services.core.errors import InvalidError
from services.numerics.scorers.base import BACKGROUND, TARGET
from services.platform.storage.database import Transaction
from services.platform.storage.store import fetch
from services.specimens.labels import classify


def gather_lessons(db: Transaction, request: ScorerRequest) -> list[LessonRow]:
    """Rows that lack only their job. Refuses labels from which nothing can be learnt."""
    for id in request.sessions:
        fetch(db, SessionRow, id)
    here = {"specimen_id": request.specimen}
    masks = {row.slice: row for row in db.scalars(select(PlaneRow).filter_by(**here, layer="mask"))}
    paints = {
        row.slice: row
        for row in db.scalars(select(PaintRow).filter_by(**here).options(undefer("*")))
    }
    wanted = or_(MarkRow.specimen_id == request.specimen, MarkRow.session_id.in_(request.sessions))
    marks = db.scalars(
        select(MarkRow).where(wanted).order_by(MarkRow.at).options(undefer("*"))
    ).all()
    if not masks and not paints:
        raise InvalidError("the specimen has no masks to learn from: paint or upload some")
    _require_both_kinds(request, list(masks.values()), [*paints.values(), *marks])

    lessons = [
        LessonRow(
            slice=index,
            has_mask=index in masks,
            arrays=paints[index].arrays if index in paints else None,
        )
        for index in sorted(masks.keys() | paints.keys())
    ]
    lessons += [LessonRow(slice=None, has_mask=False, arrays=mark.arrays) for mark in marks]
    for number, lesson in enumerate(lessons):
        lesson.number = number
    return lessons


def _require_both_kinds(
    request: ScorerRequest, masks: list[PlaneRow], painted: list[PaintRow | MarkRow]
) -> None:
    values = sorted({value for mask in masks for value in mask.labels})
    found = classify(np.array(values), request.target_labels, request.background_labels)
    held = f"they hold only the values {values[:20]}" if values else "paint some"
    if TARGET not in found and not any(each.target_pixels for each in painted):
        raise InvalidError(f"the masks are empty of targets: {held}")
    if BACKGROUND not in found and not any(each.background_pixels for each in painted):
        raise InvalidError(f"the masks mark no background: {held}")

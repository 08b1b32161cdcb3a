"""Rebuilds, from the store, what a policy is shown for its next step."""

from dataclasses import dataclass

import numpy as np
from sqlalchemy import bindparam, exists, select
from sqlalchemy.orm import aliased

from models.acquisition import PolicyStateRow, QuestionRow, TileRow
from models.sessions import SessionRow
from services.acquisition.questions import (
    UNANSWERED,
    ask_of,
    awaits_answers,
    pixels_of,
    place_of,
    questions_of,
)
from services.acquisition.registration import find_shift
from services.arrays import Arrays, unpack
from services.canvas import Canvas
from services.errors import ConflictError
from services.geometry import Rect
from services.policies.base import Answer, Ask, Situation
from services.storage.database import Transaction
from services.storage.store import Store, fetch

_TILE = aliased(TileRow)
_NEXT_TILE = (
    select(_TILE.index)
    .where(_TILE.session_id == SessionRow.id, _TILE.turn.is_not(None))
    .order_by(_TILE.turn, _TILE.index)
    .limit(1)
)
_AWAITED = exists().where(
    QuestionRow.session_id == SessionRow.id,
    QuestionRow.slice == SessionRow.slices_done,
    QuestionRow.tile == TileRow.index,
    QuestionRow.round == TileRow.round,
    QuestionRow.status.in_(UNANSWERED),
)
STEP_DUE = (
    select(SessionRow.id)
    .filter_by(state="running")
    .join(TileRow)
    .where(TileRow.index == _NEXT_TILE.scalar_subquery(), ~_AWAITED)
)
"""The sessions for which `Situations.next_due` has something."""
_IS_DUE = STEP_DUE.where(SessionRow.id == bindparam("id"))


@dataclass(frozen=True)
class Due:
    session: SessionRow
    tile: TileRow
    answered: list[list[QuestionRow]]
    """The questions behind each of the situation's answers."""
    situation: Situation


@dataclass(frozen=True)
class _Kept:
    """A tile's canvas after a round. Only a cache: without it, the answers are read again."""

    slice: int
    round: int
    canvas: Canvas
    carried: Arrays


class Situations:
    def __init__(self, store: Store, session_id: str, policy_version: int, drift_px: int) -> None:
        self._store, self._id, self._policy_version = store, session_id, policy_version
        self._drift_px = drift_px
        self._kept: dict[int, _Kept] = {}

    def is_due(self) -> bool:
        with self._store.db.read() as db:
            return db.scalar(_IS_DUE, {"id": self._id}) is not None

    def next_due(self) -> Due | None:
        """The next step's situation, once every answer that it waits for is in."""
        in_play = select(TileRow).filter_by(session_id=self._id).where(TileRow.turn.is_not(None))
        with self._store.db.read() as db:
            session = fetch(db, SessionRow, self._id)
            tiles = db.scalars(in_play.order_by(TileRow.turn, TileRow.index)).all()
            if session.state != "running" or not tiles:
                return None
            tile, slice = tiles[0], session.slices_done
            asked = questions_of(self._id, slice, tile.index)
            if awaits_answers(db, self._id, slice, tile.index, tile.round):
                return None
            self._kept = {t.index: self._kept[t.index] for t in tiles if t.index in self._kept}
            kept = self._kept.pop(tile.index, None)
            if kept is None or (kept.slice, kept.round) != (slice, tile.round - 1):
                blank = Canvas(Rect.whole(Rect.of(tile).shape))
                kept = _Kept(slice, 0, blank, self._saved(db, tile, slice, "carried"))
            live = asked.where(QuestionRow.status.in_(("answered", *UNANSWERED)))
            rows = db.scalars(live.where(QuestionRow.round > kept.round)).all()
            state = self._saved(db, tile, slice, "state")

        asks: dict[int, list[QuestionRow]] = {}
        for row in rows:
            asks.setdefault(row.ask, []).append(row)
        place, answered, answers, pending = Rect.of(tile), [], [], []
        for parts in asks.values():
            ask = ask_of(parts, place)
            if parts[0].round > tile.round:
                pending.append(ask)
                continue
            is_new = parts[0].round == tile.round
            frames = [self._merge(kept.canvas, place, part, ask, is_new) for part in parts]
            if is_new:
                answered.append(parts)
                answers.append(Answer(ask, _mean(frames, parts)))
        self._kept[tile.index] = _Kept(slice, tile.round, kept.canvas, kept.carried)
        situation = Situation(slice, place, kept.canvas, answers, pending, state, kept.carried)
        return Due(session, tile, answered, situation)

    def _merge(
        self, canvas: Canvas, tile: Rect, part: QuestionRow, ask: Ask, is_new: bool
    ) -> np.ndarray:
        """A new answer is registered first. The loop saves its shift together with the step."""
        pixels = pixels_of(part, self._store.blobs)
        if is_new and self._drift_px:
            shift = find_shift(canvas, ask.rect, pixels, ask.mask, self._drift_px)
            part.shift_rows, part.shift_columns = shift
        canvas.add(place_of(part).within(tile), pixels, part.scans, ask.mask)
        return pixels

    def _saved(self, db: Transaction, tile: TileRow, slice: int, role: str) -> Arrays:
        if (row := db.get(PolicyStateRow, (self._id, tile.index, slice, role))) is None:
            return {}
        if row.version != self._policy_version:
            raise ConflictError(
                f"the policy's state has version {row.version}, and this server reads version "
                f"{self._policy_version}; go on with the release that began the session"
            )
        return unpack(row.arrays)


def _mean(frames: list[np.ndarray], parts: list[QuestionRow]) -> np.ndarray:
    if len(frames) == 1:
        return frames[0]
    with np.errstate(all="ignore"):  # unlit pixels may hold anything
        return np.average(frames, axis=0, weights=[float(part.scans) for part in parts])

"""Rebuilds, from the store, what a policy is shown for its next step."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache
from sqlalchemy import bindparam, exists, or_, select
from sqlalchemy.orm import aliased

from models.imaging import PolicyStateRow, QuestionRow, SectorRow
from models.sessions import SessionRow
from services.core.arrays import Arrays, unpack
from services.core.canvas import Canvas
from services.core.geometry import Rect
from services.imaging.questions import (
    UNANSWERED,
    ask_of,
    pixels_of,
    questions_of,
)
from services.imaging.slices.merging import add_answer
from services.numerics.policies.base import Answer, Ask, Situation
from services.numerics.policies.watched import is_closed
from services.numerics.registration import Shift, locate
from services.platform.storage.database import Transaction
from services.platform.storage.store import Store

OPEN_SECTORS = 4  # their surveys keep the beam busy while the first is scored

_SECTOR = aliased(SectorRow)
_NEXT_SECTOR = (
    select(_SECTOR.index)
    .where(_SECTOR.session_id == SessionRow.id, _SECTOR.turn.is_not(None))
    .order_by(_SECTOR.turn, _SECTOR.index)
    .limit(1)
)
_AWAITED = exists().where(
    QuestionRow.session_id == SessionRow.id,
    QuestionRow.slice == SessionRow.slices_done,
    QuestionRow.sector == SectorRow.index,
    QuestionRow.round == SectorRow.round,
    QuestionRow.status.in_(UNANSWERED),
)
STEP_DUE = (
    select(SessionRow.id)
    .filter_by(state="running")
    .join(SectorRow)
    .where(SectorRow.index == _NEXT_SECTOR.scalar_subquery(), ~_AWAITED)
)
"""The sessions for which `Situations.next_due` has something."""
# Built once, as they run for every step.
_DUE = STEP_DUE.where(SessionRow.id == bindparam("id")).with_only_columns(SessionRow, SectorRow)
_LIVE = (
    questions_of(bindparam("id"), bindparam("slice"), bindparam("sector"))
    .where(QuestionRow.round > bindparam("merged"))
    .where(or_(*(QuestionRow.status == each for each in ("answered", *UNANSWERED))))
)


class Stray(NamedTuple):
    """A rescan that did not land within the drift that is allowed for."""

    question_id: int
    shift: Shift | None
    """None if it fits nowhere near."""

    @property
    def size(self) -> float:
        return max(map(abs, self.shift)) if self.shift else float("inf")


@dataclass(frozen=True)
class Due:
    session: SessionRow
    sector: SectorRow
    answered: list[list[QuestionRow]]
    """The questions behind each of the situation's answers."""
    situation: Situation
    ordered: list[Ask] | None
    """Every ask so far, if the sector's state is of another version than the policy reads."""
    strays: list[Stray]
    is_beam_busy: bool
    """Whether a pending ask is still unanswered."""


@dataclass(frozen=True)
class _Kept:
    """A sector's canvas after a round. Only a cache: without it, the answers are read again."""

    slice: int
    round: int
    canvas: Canvas
    carried: Arrays


class Situations:
    def __init__(self, store: Store, session_id: str, policy_version: int, drift_px: int) -> None:
        self._store, self._id, self._policy_version = store, session_id, policy_version
        self._drift_px = drift_px
        self._kept = LRUCache[int, _Kept](OPEN_SECTORS)
        self._version = -1
        self._written = LRUCache[tuple[int, int, str], Arrays](2 * OPEN_SECTORS)

    def committed(self, due: Due, written: dict[tuple[int, str], Arrays]) -> None:
        """Keeps what a step wrote, by slice and role, until anything else advances the session."""
        self._version, index = due.session.version + 1, due.sector.index
        self._written.pop((index, due.situation.slice, "state"), None)
        for (slice, role), arrays in written.items():
            self._written[index, slice, role] = {k: np.asarray(v) for k, v in arrays.items()}

    def next_due(self) -> Due | None:
        """The next step's situation, once every answer that it waits for is in."""
        with self._store.db.read() as db:
            if (found := db.execute(_DUE, {"id": self._id}).first()) is None:
                return None
            session, sector = found
            if session.version != self._version:
                self._written.clear()
            slice = session.slices_done
            state = self._saved(db, sector, slice, "state") if sector.round else {}
            kept = self._kept.pop(sector.index, None) if state is not None else None
            if kept is None or (kept.slice, kept.round) != (slice, sector.round - 1):
                blank = Canvas(Rect.whole(Rect.of(sector).shape))
                kept = _Kept(slice, 0, blank, self._saved(db, sector, slice, "carried") or {})
            where = {"id": self._id, "slice": slice, "sector": sector.index, "merged": kept.round}
            rows = db.scalars(_LIVE, where).all()

        asks: dict[int, list[QuestionRow]] = {}
        for row in rows:
            asks.setdefault(row.ask, []).append(row)
        place, answered, answers, pending = Rect.of(sector), [], [], []
        strays, drift_px = list[Stray](), max(self._drift_px, session.drift_px)
        ordered = [ask_of(parts, place) for parts in asks.values()]
        for parts, ask in zip(asks.values(), ordered, strict=True):
            if parts[0].round > sector.round:
                pending.append(ask)
                continue
            is_new, frames = parts[0].round == sector.round, []
            for part in parts:
                frames.append(pixels := pixels_of(part, self._store))
                if is_new and (stray := _register(kept.canvas, part, ask, pixels, drift_px)):
                    strays.append(stray)
                if not is_closed(state or {}) or not is_new:
                    add_answer(kept.canvas, place, part, place, pixels, ask.mask)
            if is_new:
                answered.append(parts)
                shift = parts[0].shift_rows, parts[0].shift_columns
                answers.append(Answer(ask, _mean(frames, parts), shift))
        self._kept[sector.index] = _Kept(slice, sector.round, kept.canvas, kept.carried)
        situation = Situation(
            *(slice, place, kept.canvas, answers, pending, state or {}, kept.carried),
            round=sector.round,
            tally=session.tally,
            is_restart=sector.restarts > 0,
        )
        is_busy = any(row.status != "answered" for row in rows)
        outdated = ordered if state is None else None
        return Due(session, sector, answered, situation, outdated, strays, is_busy)

    def _saved(self, db: Transaction, sector: SectorRow, slice: int, role: str) -> Arrays | None:
        """None if it was saved under another version of the policy."""
        if (written := self._written.get((sector.index, slice, role))) is not None:
            return written
        if (row := db.get(PolicyStateRow, (self._id, sector.index, slice, role))) is None:
            return {}
        return unpack(row.arrays) if row.version == self._policy_version else None


def _register(
    canvas: Canvas, part: QuestionRow, ask: Ask, pixels: np.ndarray, drift_px: int
) -> Stray | None:
    """Notes the shift on the row, which the loop saves together with the step."""
    shift = locate(canvas, ask.rect, pixels, ask.mask, drift_px)
    part.shift_rows, part.shift_columns = shift or (0, 0)
    allowed = drift_px and drift_px + 1  # a match may be a pixel off
    stray = Stray(part.id, shift)
    return stray if stray.size > allowed else None


def _mean(frames: list[np.ndarray], parts: list[QuestionRow]) -> np.ndarray:
    if len(frames) == 1:
        return frames[0]
    with np.errstate(all="ignore"):  # unlit pixels may hold anything
        return np.average(frames, axis=0, weights=[float(part.scans) for part in parts])

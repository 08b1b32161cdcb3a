"""One question in its three forms: the policy's ask, the database's row, and the wire's."""

import base64
import threading
from collections.abc import Iterator
from compression import zstd
from contextlib import suppress

import numpy as np
from cachetools import LRUCache, cached
from sqlalchemy import BindParameter, Select, bindparam, or_, select

from dwellwise.wire.instruments import Capabilities
from dwellwise.wire.sessions import QuestionRecord, unpack_mask
from models.imaging import QuestionRow, SectorRow
from models.sessions import SessionRow
from services.core.arrays import parse_npy
from services.core.geometry import Rect
from services.imaging.kind import IMAGE
from services.numerics.policies.base import Ask
from services.platform.storage.database import Transaction
from services.platform.storage.store import Store
from services.sessions import answers

UNANSWERED = ("open", "claimed")
REPEATED = (
    *("session_id", "number", "slice", "sector", "round", "ask"),
    *(*Rect._fields, "k", "scans", "mask_bits", "lit_pixels", "lines", "gain"),
)
# Built once, as it runs for every answer.
_AWAITED = (
    select(QuestionRow.id)
    .filter_by(**{name: bindparam(name) for name in ("session_id", "slice", "sector", "round")})
    .where(or_(*(QuestionRow.status == each for each in UNANSWERED)))
    .limit(1)
)

_RECENT = LRUCache[str, np.ndarray](2**27, getsizeof=lambda pixels: pixels.nbytes + 1024)
_RECENT_LOCK = threading.Lock()


def for_the_loop(id: str) -> str:
    """The name of the signal that a round is answered, which is no news to the instrument."""
    return f"{id}/loop"


def fetch_question(db: Transaction, id: str, question_id: int) -> QuestionRow:
    return answers.fetch_question(db, IMAGE, QuestionRow, id, question_id)


def questions_of(
    session_id: str | BindParameter[str],
    slice: int | BindParameter[int],
    sector: int | BindParameter[int],
) -> Select[QuestionRow]:
    """In the order in which they merge, which a retry does not change."""
    query = select(QuestionRow).filter_by(session_id=session_id, slice=slice, sector=sector)
    return query.order_by(QuestionRow.round, QuestionRow.number)


def awaits_answers(db: Transaction, session_id: str, slice: int, sector: int, round: int) -> bool:
    place = {"session_id": session_id, "slice": slice, "sector": sector, "round": round}
    return db.scalar(_AWAITED, place) is not None


def issue(
    ask: Ask, session: SessionRow, sector: SectorRow, round: int, instrument: Capabilities
) -> Iterator[QuestionRow]:
    """Number an ask's questions: one, unless the instrument has no such scan count."""
    bits = None if ask.mask is None else zstd.compress(np.packbits(ask.mask).tobytes(), 1)
    first = session.questions_issued - session.retries + 1
    for scans in instrument.split_scans(ask.scans):
        session.questions_issued += 1
        yield QuestionRow(
            session_id=session.id,
            id=session.questions_issued,
            number=session.questions_issued - session.retries,
            slice=session.slices_done,
            sector=sector.index,
            round=round,
            ask=first,
            **ask.rect.moved(sector.top, sector.a)._asdict(),
            k=ask.k,
            scans=scans,
            mask_bits=bits,
            lit_pixels=ask.pixel_scans // ask.scans,
            lines=instrument.work(ask.rect.shape, scans, ask.mask).lines,
            gain=ask.gain,
        )


def reissue(session: SessionRow, failed: QuestionRow, refocus: bool) -> QuestionRow:
    session.questions_issued += 1
    session.retries += 1
    same = {name: getattr(failed, name) for name in REPEATED}
    return QuestionRow(
        id=session.questions_issued, attempt=failed.attempt + 1, refocus=refocus, **same
    )


def place_of(row: QuestionRow) -> Rect:
    """Where the beam went, as far as registration can tell."""
    return Rect.of(row).moved(row.shift_rows, row.shift_columns)


def mask_of(row: QuestionRow) -> np.ndarray | None:
    if row.mask_bits is None:
        return None
    return unpack_mask(zstd.decompress(row.mask_bits), Rect.of(row).shape)


@cached(_RECENT, key=lambda row, _: row.blob, lock=_RECENT_LOCK)
def pixels_of(row: QuestionRow, store: Store) -> np.ndarray:
    """Read-only."""
    assert row.blob is not None
    return spread(values_in(store.read(row.blob), row, f"the stored answer {row.id}"), row)


def values_in(body: bytes, row: QuestionRow, what: str) -> np.ndarray:
    """The whole rectangle, or under a mask perhaps only the lit pixels, in reading order."""
    lit = None if row.mask_bits is None else row.lit_pixels
    return parse_npy(body, Rect.of(row).shape, what, lit=lit)


def spread(values: np.ndarray, row: QuestionRow) -> np.ndarray:
    if values.ndim == 2:
        return values
    pixels = np.zeros(Rect.of(row).shape, values.dtype)
    pixels[mask_of(row)] = values
    return pixels


def keep_at_hand(key: str, pixels: np.ndarray) -> None:
    """The next step, the guards and every dashboard will want a new answer at once."""
    with _RECENT_LOCK, suppress(ValueError):  # it is larger than the whole cache
        _RECENT[key] = pixels


def ask_of(parts: list[QuestionRow], sector: Rect) -> Ask:
    first, scans = parts[0], sum(part.scans for part in parts)
    return Ask(Rect.of(first).within(sector), first.k, scans, mask_of(first), first.gain)


def record_of(row: QuestionRow) -> QuestionRecord:
    mask = row.mask_bits and base64.b64encode(zstd.decompress(row.mask_bits))
    return QuestionRecord.model_validate(vars(row) | {"mask": mask})

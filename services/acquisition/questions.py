"""One question in its three forms: the policy's ask, the database's row, and the wire's."""

import base64
from collections.abc import Iterator

import numpy as np
import zstandard

from dwellwise import npy
from dwellwise.wire.instruments import Capabilities
from dwellwise.wire.sessions import QuestionRecord, unpack_mask
from models.acquisition import QuestionRow, TileRow
from models.sessions import SessionRow
from services.geometry import Rect
from services.policies.base import Ask
from services.storage.blobs import BlobStore


def issue(
    ask: Ask, session: SessionRow, tile: TileRow, round: int, instrument: Capabilities
) -> Iterator[QuestionRow]:
    """Number an ask's questions: one, unless the instrument has no such scan count."""
    bits = None if ask.mask is None else zstandard.compress(np.packbits(ask.mask).tobytes(), 1)
    first = session.questions_issued + 1
    for scans in instrument.split_scans(ask.scans):
        session.questions_issued += 1
        yield QuestionRow(
            session_id=session.id,
            id=session.questions_issued,
            slice=session.slices_done,
            tile=tile.index,
            round=round,
            ask=first,
            **ask.rect.moved(tile.top, tile.a)._asdict(),
            k=ask.k,
            scans=scans,
            mask_bits=bits,
            lit_pixels=ask.pixel_scans // ask.scans,
            gain=ask.gain,
        )


def mask_of(row: QuestionRow) -> np.ndarray | None:
    if row.mask_bits is None:
        return None
    return unpack_mask(zstandard.decompress(row.mask_bits), Rect.of(row).shape)


def pixels_of(row: QuestionRow, blobs: BlobStore) -> np.ndarray:
    assert row.blob is not None
    return npy.loads(blobs.get(row.blob))


def ask_of(parts: list[QuestionRow], tile: Rect) -> Ask:
    first, scans = parts[0], sum(part.scans for part in parts)
    return Ask(Rect.of(first).within(tile), first.k, scans, mask_of(first), first.gain)


def record_of(row: QuestionRow) -> QuestionRecord:
    mask = row.mask_bits and base64.b64encode(zstandard.decompress(row.mask_bits))
    return QuestionRecord.model_validate(vars(row) | {"mask": mask})

"""Image sessions as a kind: their stored settings, their figures, and when one may resume."""

import math
from collections import Counter

from dwellwise.wire.sessions import POLICY_OPTIONS, SessionSettings, Usage
from models.sessions import SessionRow
from services.core.errors import ConflictError
from services.core.stored import as_stored
from services.imaging.costs import measured, work_of
from services.imaging.instrument.ownership import take_turn
from services.numerics.policies.targeted.missed import missed_share
from services.platform.storage.database import Transaction
from services.sessions.kinds import Kind

EVERY_OPTION = {
    name: value for each in POLICY_OPTIONS.values() for name, value in each().model_dump().items()
}


def settings_of(row: SessionRow) -> SessionSettings:
    return as_stored(SessionSettings, row.settings)


def usage_of(row: SessionRow, settings: SessionSettings) -> Usage:
    tally = Counter(row.tally)
    real = measured(settings.instrument, tally)
    instrument, done = real or settings.instrument, row.slices_done
    frame = instrument.height, instrument.width
    cutting_s = min(done, row.slices - 1) * settings.cut_time_s
    waiting_s = tally["waiting_s"] if real else 0.0
    mean_scans = tally["pixel_scans_done"] / (done * math.prod(frame)) if done else None
    uniform_s = done * instrument.seconds(*instrument.work(frame, settings.full_scans))
    return Usage(
        questions=tally["questions"],
        lost_exposures=tally["lost_questions"],
        mean_scans=mean_scans,
        mean_dwell_us=mean_scans and instrument.dwell_us(mean_scans),
        dwell_us=instrument.dwell_us(settings.full_scans),
        background_dwell_us=instrument.dwell_us(settings.background_scans),
        instrument_s=instrument.seconds(*work_of(tally, "", "lost_")) + waiting_s + cutting_s,
        is_measured=real is not None,
        waiting_s=waiting_s,
        uniform_s=uniform_s + cutting_s,
        saved_s=row.saved_s,
        would_save_s=uniform_s - tally["planned_s_done"] if "planned_s_done" in tally else None,
    )


def _figures(row: SessionRow) -> dict[str, object]:
    settings = settings_of(row)
    missed = missed_share(Counter(row.tally), settings.miss_rate)
    shown = EVERY_OPTION | row.settings  # replies have one shape, whatever the policy
    return {"settings": shown, "usage": usage_of(row, settings), "missed_share": missed}


def _on_resume(db: Transaction, row: SessionRow) -> None:
    if row.cut == "doubtful":
        raise ConflictError("a cut is in doubt: see that it is complete, then confirm it")
    take_turn(db, row)


IMAGE = Kind("image", "has no pixels", _figures, _on_resume)

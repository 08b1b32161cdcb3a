"""An image session's figures, from its running sums."""

from collections import Counter

from dwellwise.wire.sessions import SessionRequest, Usage
from models.sessions import SessionRow
from services.policies.targeted.audit import missed_share


def image_report(row: SessionRow) -> dict[str, object]:
    """The fields of `SessionInfo` that are particular to image sessions."""
    settings = SessionRequest.model_validate(row.settings)
    missed = missed_share(Counter(row.tally), settings.miss_rate)
    return {"usage": usage_of(row, settings), "missed_share": missed}


def usage_of(row: SessionRow, settings: SessionRequest) -> Usage:
    tally = Counter(row.tally)
    instrument, done = settings.instrument, row.slices_done
    pixels = done * instrument.height * instrument.width
    cutting_s = min(done, row.slices - 1) * settings.cut_time_s
    fired = tally["pixel_scans"] + tally["lost_pixel_scans"]
    return Usage(
        questions=tally["questions"],
        lost_exposures=tally["lost_questions"],
        mean_scans=tally["pixel_scans_done"] / pixels if done else None,
        instrument_s=instrument.seconds(fired, tally["questions"] + tally["lost_questions"])
        + cutting_s,
        uniform_s=instrument.seconds(pixels * settings.full_scans, done) + cutting_s,
        saved_s=row.saved_s,
    )

"""What each session took, and each slice of one."""

from sqlalchemy import BigInteger, cast, func, select

from dwellwise.wire.sessions import State
from models.imaging import QuestionRow
from services.imaging.costs import measured
from services.imaging.kind import IMAGE, settings_of
from services.platform.storage.store import Store
from services.sessions.lifecycle import Sessions
from services.sessions.overview import overview

SLICE_COLUMNS = ("slice", "questions", "mean_scans", "scanning_s", "flaws", "mean_dwell_us")
SESSION_COLUMNS = (
    *("name", "id", "created_at", "state", "policy", "scorer", "driver", "slices_done", "slices"),
    *("mean_scans", "instrument_s", "saved_s", "missed_share", "kind", "owner", "group"),
    *("dwell_us", "mean_dwell_us", "is_measured", "waiting_s", "would_save_s"),
)
EVERY_ROW = 2**31 - 1


def session_table(
    store: Store, sessions: Sessions, text: str, state: State | None
) -> list[dict[str, object]]:
    listed = overview(store, sessions, text, state, "created_at", True, EVERY_ROW, 0).sessions
    return [
        dict.fromkeys(SESSION_COLUMNS)  # only an image session has them all
        | info.settings
        | {"driver": info.settings.get("instrument", {}).get("driver")}
        | info.model_dump(mode="json")
        | (info.usage.model_dump() if info.usage else {})
        | {"missed_share": info.missed_share.estimate if info.missed_share else None}
        for info in listed
    ]


def slice_table(store: Store, id: str) -> list[dict[str, float | str]]:
    """One row for each finished slice. Lost exposures and waiting are left out.

    Times go by the costs that were measured over the whole run, or else by the declared ones.
    """
    pixel_scans = func.sum(cast(QuestionRow.lit_pixels, BigInteger) * QuestionRow.scans)
    query = select(QuestionRow.slice, func.count(), pixel_scans, func.sum(QuestionRow.lines))
    query = query.filter_by(session_id=id, status="answered").group_by(QuestionRow.slice)
    with store.db.read() as db:
        session = IMAGE.fetch(db, id)
        rows = db.execute(query.where(QuestionRow.slice < session.slices_done)).all()
    declared = settings_of(session).instrument
    instrument = measured(declared, session.tally) or declared
    pixels = instrument.height * instrument.width
    flawed = {flaw: set(slices) for flaw, slices in sorted(session.flawed_slices.items())}
    return [
        {
            "slice": slice,
            "questions": questions,
            "mean_scans": float(scans) / pixels,
            "mean_dwell_us": instrument.dwell_us(float(scans) / pixels),
            "scanning_s": instrument.seconds(float(scans), questions, float(lines)),
            "flaws": " ".join(flaw for flaw, slices in flawed.items() if slice in slices),
        }
        for slice, questions, scans, lines in sorted(rows)
    ]

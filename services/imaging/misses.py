"""Adds a sector's account to the session's, and raises the alarm when it misses too much."""

from collections.abc import Mapping

from dwellwise.wire.sessions import SessionSettings
from models.sessions import SessionRow
from services.core.geometry import Rect
from services.numerics.policies.targeted.missed import missed_share
from services.numerics.policies.targeted.policy import checks_misses
from services.platform.storage.database import Transaction
from services.sessions.states import add_to_tally, warn


def book_misses(
    db: Transaction,
    session: SessionRow,
    settings: SessionSettings,
    sector: Rect,
    tally: Mapping[str, float],
) -> None:
    before = missed_share(session.tally, settings.miss_rate)
    add_to_tally(session, tally)
    after = missed_share(session.tally, settings.miss_rate)
    if not after or not after.flagged or (before and before.flagged and not tally.get("flags")):
        return
    add_to_tally(session, {"flags": not tally.get("flags")})  # so that it stays flagged
    verb = "would miss" if settings.trial else "misses"
    where = f"in {sector}" if tally.get("flags") else "over the run"
    action = "the dose stays as it is"
    if checks_misses(settings):
        action = "it gets the full dose from the next slice on, until that shows no more misses"
    message = (
        f"the scorer {verb} more than the tolerated {100 * settings.miss_rate:g}% of the targets "
        f"{where}, and {action}. Review the audit's tiles, and train again"
    )
    warn(db, session, message, notify=True)

"""Finishes a sector whose saved state this release cannot read. In doubt, it spends the dose."""

from collections.abc import Sequence

import numpy as np

from dwellwise.wire.sessions import SessionSettings
from services.core.canvas import Canvas
from services.core.geometry import Rect, rectangles
from services.numerics.policies.base import Ask, Situation, Step


def top_up(settings: SessionSettings, situation: Situation, ordered: Sequence[Ask]) -> Step:
    """Brings every pixel to the full dose, counting all that was `ordered`. It needs no state."""
    dose = Canvas(situation.canvas.window)
    for ask in ordered:  # where each was aimed, which keeps to the instrument's alignment
        dose.add(ask.rect, None, ask.scans, ask.mask)
    lacking = settings.full_scans - dose.scans
    if settings.never:  # the survey has covered everything else
        lacking[dose.scans == 0] = 0
    asks, k = list[Ask](), max(ask.k for ask in ordered)
    for scans in np.unique(lacking[lacking > 0]).tolist():
        wanted = lacking == scans
        if settings.instrument.masks:
            asks.append(Ask(Rect.whole(wanted.shape), k, scans, wanted))
        else:
            asks += [Ask(rect, k, scans) for rect in rectangles(wanted)]
    warning = (
        f"another release began this slice, so {situation.sector} gets the full dose; "
        "the policy starts afresh on the next slice"
    )
    return Step(asks, warnings=[warning] if asks else [])

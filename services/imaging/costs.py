"""What an instrument's commands and lines really cost, by its own timing of its scans.

A scan's time beyond its beam time is fitted by least squares, from sums in the session's tally.
"""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from dwellwise.wire.instruments import Capabilities, Work
from dwellwise.wire.sessions import Timing
from models.imaging import QuestionRow
from models.sessions import SessionRow
from services.numerics.policies.base import HURRIED
from services.platform.storage.database import Transaction
from services.sessions.states import warn

COSTS = ("command_overhead_ms", "line_overhead_us")
FEWEST_SCANS = 4  # to plan by
TOLERANCE = 0.2  # of the scans' time
MOST_WAITING = 0.1  # likewise
PULL = 0.01  # towards the declared cost of a line, which holds if all scans have as many


def timed(row: QuestionRow, timing: Timing, declared: Capabilities) -> dict[str, float]:
    """One scan's terms of the tally."""
    pixel_scans = row.lit_pixels * row.scans
    spare_s = timing.scan_s - declared.seconds(pixel_scans, 0)
    weight = 1 / (declared.seconds(pixel_scans, 1, row.lines) + 0.05)  # long scans vary more
    terms = {f"fit_lines{n}": weight * row.lines**n for n in range(3)}
    terms |= {f"fit_spare{n}": weight * row.lines**n * spare_s for n in range(2)}
    work = {"timed_questions": 1, "timed_pixel_scans": pixel_scans, "timed_lines": row.lines}
    return terms | work | {"timed_s": timing.scan_s, "waiting_s": timing.waited_s}


def work_of(tally: Mapping[str, float], *prefixes: str) -> Work:
    names = ("pixel_scans", "questions", "lines")
    return Work(*(sum(tally.get(prefix + name, 0) for prefix in prefixes) for name in names))


def measured[Instrument: Capabilities](
    declared: Instrument, tally: Mapping[str, float]
) -> Instrument | None:
    """None unless most scans were timed. A simulator that outruns its own beam has no clock."""
    sums, work = Counter(tally), work_of(tally, "timed_")
    is_timed = 2 * work.commands > work_of(tally, "", "lost_").commands
    if not is_timed or sums["timed_s"] < 0.9 * declared.seconds(work.pixel_scans, 0):
        return None
    ones, lines, squares = (sums[f"fit_lines{n}"] for n in range(3))
    pull = PULL * squares + 1e-9
    spare = sums["fit_spare0"], sums["fit_spare1"] + pull * declared.seconds(0, 0, 1)
    line_s = float(np.linalg.solve([[ones, lines], [lines, squares + pull]], spare)[1])
    spare_s = max(sums["timed_s"] - declared.seconds(work.pixel_scans, 0), 0)
    line_s = float(np.clip(line_s, 0, spare_s / max(work.lines, 1)))
    command_s = max(spare_s - line_s * work.lines, 0) / work.commands
    return declared.model_copy(
        update=dict(zip(COSTS, (command_s * 1e3, line_s * 1e6), strict=True))
    )


def planned(tally: Mapping[str, float]) -> dict[str, float]:
    """The costs that have taken the place of the declared ones."""
    return {name: tally[name] for name in COSTS if name in tally}


def review_costs(db: Transaction, session: SessionRow, declared: Capabilities) -> None:
    """Between slices: plan by the measured costs from now on, if the present ones are far off."""
    work, real = work_of(session.tally, "timed_"), measured(declared, session.tally)
    if real is None or work.commands < FEWEST_SCANS:
        return
    if session.slices_done and session.tally["waiting_s"] > MOST_WAITING * session.tally["timed_s"]:
        session.tally = session.tally | {HURRIED: 1}
    assumed = declared.model_copy(update=planned(session.tally))
    real_s, assumed_s = real.seconds(*work), assumed.seconds(*work)
    if abs(real_s - assumed_s) <= TOLERANCE * max(real_s, assumed_s):
        return
    session.tally = session.tally | {name: getattr(real, name) for name in COSTS}
    message = (
        f"the scans have taken {real_s:.3g} s where {assumed_s:.3g} s were expected. A command "
        f"costs about {real.command_overhead_ms:.0f} ms and a line {real.line_overhead_us:.0f} µs, "
        f"but the instrument declares {declared.command_overhead_ms:g} ms and "
        f"{declared.line_overhead_us:g} µs. The run now counts with the measured costs"
    )
    warn(db, session, message)

"""A session's methods and figures, as one self-contained page that prints on one sheet."""

import base64
import io
from importlib.metadata import version

from jinja2 import Environment, PackageLoader, StrictUndefined
lazy from matplotlib.figure import Figure  # it would add a tenth to the server's start
lazy from matplotlib.ticker import MaxNLocator

from dwellwise.wire.sessions import SCORED_POLICIES, SessionSettings
from services.core.errors import ConflictError
from services.core.stored import as_stored
from services.imaging.slices.clean import clean_slices
from services.platform.storage.store import Store
from services.results.pictures.drawing import Pictures, SessionLayer, SliceView
from services.results.report.tables import slice_table
from services.sessions.lifecycle import Sessions
from services.training.registry import ScorerRegistry

MOST_NOTES = 5
MOST_EVENTS = 100_000

_TEMPLATES = Environment(
    loader=PackageLoader("services.results.report", "."), autoescape=True, undefined=StrictUndefined
)


def report(
    store: Store, sessions: Sessions, scorers: ScorerRegistry, pictures: Pictures, id: str
) -> str:
    info = sessions.info(id)
    if not (table := slice_table(store, id)):
        raise ConflictError("a report needs at least one finished slice")
    settings, shown = as_stored(SessionSettings, info.settings), info.slices_done // 2
    layers: list[SessionLayer] = ["image", "planned" if settings.trial else "dose"]
    if settings.policy in SCORED_POLICIES:
        layers.append("posterior")
    if cleaned := clean_slices(store, id):
        shown = min(cleaned, key=lambda each: abs(each - shown))
        layers.append("clean")
    events = sessions.events(id, 0, MOST_EVENTS)
    notes = [each for each in events if each.kind not in ("running", "finished")]
    return _TEMPLATES.get_template("page.html").render(
        info=info,
        settings=settings,
        scorer=scorers.info(info.scorer_id) if info.scorer_id else None,
        shown=shown,
        pictures={
            each: _inline(pictures.slice_png(id, shown, each, SliceView())) for each in layers
        },
        chart=_inline(_dose_chart(table, settings.instrument.dwell_us(settings.full_scans))),
        # Changes to the run belong to its methods, so they come before warnings.
        notes=sorted(notes, key=lambda each: each.kind in ("warning", "paused"))[:MOST_NOTES],
        more_notes=max(len(notes) - MOST_NOTES, 0),
        duration=_duration,
        version=version("dwellwise-server"),
    )


def _inline(png: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def _dose_chart(table: list[dict[str, float | str]], dwell_us: float) -> bytes:

    figure = Figure((7.5, 1.6), dpi=160)
    axes = figure.add_axes((0.08, 0.27, 0.9, 0.68), xlabel="Slice", ylabel="µs a pixel")
    axes.plot("slice", "mean_dwell_us", ".-", data={k: [row[k] for row in table] for k in table[0]})
    axes.axhline(dwell_us, color="grey", linestyle="--")
    axes.set_ylim(0, 1.1 * dwell_us)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png")
    return buffer.getvalue()

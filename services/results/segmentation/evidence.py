"""A scorer's reading of an acquired slice, whichever policy acquired it."""

import numpy as np

from dwellwise.wire.base import MAX_QUESTION_PIXELS
from models.sessions import SessionRow
from services.core.canvas import Canvas
from services.core.errors import InvalidError
from services.core.geometry import Rect, unbin
from services.imaging.plans import plan_at
from services.imaging.setup import Setup
from services.imaging.slices.layers import SliceLayers
from services.numerics.policies.interval.readers import reader_for
from services.numerics.scorers.base import Scorer
from services.numerics.scorers.views import CELL, measure_levels
from services.platform.storage.store import Store, fetch


def evidence(
    store: Store,
    setup: Setup,
    id: str,
    slice: int,
    scorer_id: str | None,
    edges: tuple[int, int, int, int],
) -> np.ndarray:
    """The log-odds of a target for each `CELL` × `CELL` pixels of a window of the slice."""
    layers = SliceLayers(store, id, slice)
    window = layers.window(*edges)
    if window.pixels > MAX_QUESTION_PIXELS:
        raise InvalidError(f"ask for a window of at most {MAX_QUESTION_PIXELS} pixels")
    chosen = _scorer(store, setup, id, scorer_id)
    image, scans = (np.vstack(list(layers.bands(layer, window))) for layer in ("image", "scans"))
    return read_acquired(chosen, image, scans, slice)


def read_acquired(scorer: Scorer, image: np.ndarray, scans: np.ndarray, slice: int) -> np.ndarray:
    """Pixels that were never scanned, and blank slices, count as background."""
    reader, lit = reader_for(scorer), scans > 0
    log_odds = np.full(lit[::CELL, ::CELL].shape, -np.inf, np.float32)
    if lit.any() and (levels := measure_levels(image, 1, lit)).contrast:
        # The image's noise is that of the harmonic mean of its doses.
        levels = levels._replace(noise=levels.noise / float(np.mean(1 / scans[lit])) ** 0.5)
        canvas = Canvas(Rect.whole(image.shape))
        canvas.total, canvas.scans = image.astype(np.float64) * scans, scans
        read = unbin(reader.read(canvas, levels, slice), reader.cell // CELL, log_odds.shape)
        np.copyto(log_odds, read, where=lit[::CELL, ::CELL])
    return log_odds


def _scorer(store: Store, setup: Setup, id: str, scorer_id: str | None) -> Scorer:
    """By default the session's latest, so that one scorer reads the whole stack."""
    with store.db.read() as db:
        session = fetch(db, SessionRow, id)
        plan = plan_at(db, session, session.slices)
    settings, scorer_id = plan.settings, scorer_id or plan.scorer_id
    if session.settings["policy"] == "sparse":
        raise InvalidError("a sparse session leaves most pixels unscanned, and cannot be segmented")
    # As for `targeted`, so that every session on the synthetic tissue gets its neural scorer.
    scorer = setup.scorer(settings.model_copy(update={"policy": "targeted"}), scorer_id)
    if scorer is None:
        raise InvalidError("the session was acquired without a scorer; name one to segment it with")
    return scorer

"""A scorer's reading of an acquired slice, whichever policy acquired it."""

import numpy as np

from dwellwise.wire.base import MAX_QUESTION_PIXELS
from models.sessions import SessionRow
from services.acquisition.changes import plan_at
from services.acquisition.layers import SliceLayers
from services.canvas import Canvas
from services.errors import InvalidError
from services.geometry import Rect, unbin
from services.policies.interval.readers import reader_for
from services.scorers.base import Scorer
from services.scorers.views import CELL, measure_levels
from services.service import Service
from services.storage.store import fetch


def evidence(
    service: Service, id: str, slice: int, scorer: str | None, edges: tuple[int, int, int, int]
) -> np.ndarray:
    """The log-odds of a target for each `CELL` × `CELL` pixels of a window of the slice."""
    layers = SliceLayers(service.store, id, slice)
    window = layers.window(*edges)
    if window.pixels > MAX_QUESTION_PIXELS:
        raise InvalidError(f"ask for a window of at most {MAX_QUESTION_PIXELS} pixels")
    chosen = _scorer(service, id, scorer)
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


def _scorer(service: Service, id: str, name: str | None) -> Scorer:
    """By default the session's latest, so that one scorer reads the whole stack."""
    with service.store.db.read() as db:
        session = fetch(db, SessionRow, id)
        plan = plan_at(db, session, session.slices)
    settings, scorer_id = plan.settings, service.library.info(name).id if name else plan.scorer_id
    if session.settings["policy"] == "sparse":
        raise InvalidError("a sparse session leaves most pixels unscanned, and cannot be segmented")
    # As for `targeted`, so that every session on the synthetic tissue gets its neural scorer.
    scorer = service.setup.scorer(settings.model_copy(update={"policy": "targeted"}), scorer_id)
    if scorer is None:
        raise InvalidError("the session was acquired without a scorer; name one to segment it with")
    return scorer

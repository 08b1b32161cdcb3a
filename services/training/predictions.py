"""What a scorer makes of a specimen's slice."""

import threading
from functools import lru_cache

import numpy as np

from dwellwise import npy
from services.core.canvas import Canvas
from services.core.geometry import Rect, split_frame
from services.numerics.policies.interval.readers import reader_for
from services.numerics.posteriors import maps
from services.numerics.scorers.views import CELL, measure_levels
from services.specimens.stacks import Specimens
from services.training.registry import ScorerRegistry

KEPT_SECTORS = 64  # of about 1 MB each
GRID = 32  # as a `targeted` session's sectors


class Predictions:
    """Scores only the sectors that a window touches. Images and scorers never change."""

    def __init__(self, specimens: Specimens, scorers: ScorerRegistry) -> None:
        self._specimens, self._scorers = specimens, scorers
        self._lock = threading.Lock()  # a viewer asks for many windows of one sector at once
        self._image = lru_cache(1)(lambda id, index: npy.loads(specimens.get(id, "image", index)))
        self._codes = lru_cache(KEPT_SECTORS)(self._score)

    def probability(
        self, id: str, index: int, scorer: str, window: Rect, step: int = 1
    ) -> np.ndarray:
        """Of being a target, for every `step`-th row and column of the window."""
        frame, scorer_id = self._specimens.shape(id, index), self._scorers.info(scorer).id
        rows, columns = (np.arange(side.start, side.stop, step) for side in window.area)
        values = np.empty((len(rows), len(columns)), np.float32)
        for sector in split_frame(*frame, GRID):
            down = slice(*rows.searchsorted([sector.top, sector.bottom]))
            across = slice(*columns.searchsorted([sector.a, sector.b]))
            if values[down, across].size:
                with self._lock:
                    codes, cell = self._codes(id, index, scorer_id, sector)
                cells = np.ix_(
                    (rows[down] - sector.top) // cell, (columns[across] - sector.a) // cell
                )
                values[down, across] = maps.PROBABILITIES[codes[cells]]
        return values

    def _score(self, id: str, index: int, scorer_id: str, sector: Rect) -> tuple[np.ndarray, int]:
        reader = reader_for(self._scorers.load(scorer_id))
        canvas = Canvas(Rect.whole(sector.shape))
        canvas.add(canvas.window, self._image(id, index)[sector.area], 1, None)
        if not (levels := measure_levels(canvas.total, 1)).contrast:
            return maps.quantise(np.full(canvas.scans[::CELL, ::CELL].shape, -np.inf)), CELL
        return maps.quantise(reader.read(canvas, levels, 0)), reader.cell
